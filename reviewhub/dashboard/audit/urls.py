from django.urls import path

from reviewhub.dashboard.audit import lists, proof, rules, views

urlpatterns = [
    path("audit/", lists.calls, name="audit"),
    path("audit/events/", lists.events, name="audit-events"),
    path("audit/export/", lists.export_events, name="audit-export"),
    path("audit/export/calls/", lists.export_calls, name="audit-export-calls"),
    path("audit/rules/", rules.rules, name="audit-rules"),
    path("audit/integrity/", proof.status, name="audit-integrity"),
    path("audit/integrity/check/", proof.start_check, name="audit-check"),
    path("audit/calls/<path:call>/", views.call_story, name="audit-call"),
    path("audit/events/<int:seq>/", views.event, name="audit-event"),
    path("audit/events/<int:seq>/erase/", views.erase, name="audit-erase"),
]
