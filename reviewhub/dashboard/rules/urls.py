from django.urls import path

from reviewhub.dashboard.rules import builder, listing, suggestions, views

urlpatterns = [
    path("rules/", listing.rules, name="rules"),
    path("rules/new/", builder.new_rule, name="rule-new"),
    path("rules/new/preview/", builder.preview, name="rule-preview"),
    path("rules/suggestions/", suggestions.suggestions, name="rule-suggestions"),
    path("rules/suggestions/dry-run/", suggestions.dry_run, name="rule-suggestion-dry-run"),
    path("rules/suggestions/adopt/", suggestions.adopt, name="rule-adopt"),
    path("rules/dry-run/", views.dry_run, name="rule-dry-run"),
]
