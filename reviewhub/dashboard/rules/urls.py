from django.urls import path

from reviewhub.dashboard.rules import builder, listing, views

urlpatterns = [
    path("rules/", listing.rules, name="rules"),
    path("rules/new/", builder.new_rule, name="rule-new"),
    path("rules/new/preview/", builder.preview, name="rule-preview"),
    path("rules/dry-run/", views.dry_run, name="rule-dry-run"),
]
