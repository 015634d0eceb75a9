from django.urls import path

from reviewhub.dashboard.grants import views

urlpatterns = [
    path("grants/", views.grants, name="grants"),
    path("grants/<uuid:grant_id>/", views.grant_calls, name="grant"),
    path("grants/<uuid:grant_id>/revoke/", views.revoke, name="revoke-grant"),
]
