from django.urls import path

from reviewhub.dashboard.grants import halts, views

urlpatterns = [
    path("grants/", views.grants, name="grants"),
    path("grants/<uuid:grant_id>/", views.grant_calls, name="grant"),
    path("grants/<uuid:grant_id>/revoke/", views.revoke, name="revoke-grant"),
    path("halts/", halts.halt, name="halt"),
    path("halts/<int:halt_id>/lift/", halts.lift, name="lift-halt"),
]
