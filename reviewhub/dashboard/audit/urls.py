from django.urls import path

from reviewhub.dashboard.audit import views

urlpatterns = [
    path("audit/", views.events, name="audit"),
    path("audit/export/", views.export, name="audit-export"),
    path("audit/calls/<path:call>/", views.call_story, name="audit-call"),
    path("audit/events/<int:seq>/", views.event, name="audit-event"),
    path("audit/events/<int:seq>/erase/", views.erase, name="audit-erase"),
]
