from django.urls import path

from reviewhub.dashboard.rules import views

urlpatterns = [path("rules/dry-run/", views.dry_run, name="rule-dry-run")]
