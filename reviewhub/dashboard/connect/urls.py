from django.urls import path

from reviewhub.dashboard.connect import views

urlpatterns = [
    path("connect/", views.connect, name="connect"),
    path("connect/token/", views.make_token, name="connect-token"),
    path("connect/rules/", views.add_rules, name="connect-rules"),
]
