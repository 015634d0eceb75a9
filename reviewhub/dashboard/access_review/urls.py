from django.urls import path

from reviewhub.dashboard.access_review import views

urlpatterns = [
    path("audit/access/", views.review, name="audit-access"),
    path("audit/access/export/", views.export, name="audit-access-export"),
]
