from django.contrib import admin

from reviewhub.accounts.admin_base import OwnTeamsFilter, ReadOnlyAdmin
from reviewhub.integrations.outside.models import OutsideCall


@admin.register(OutsideCall)
class OutsideCallAdmin(ReadOnlyAdmin):
    list_display = ("tool", "agent", "protocol", "status", "team", "created_at", "started_at")
    list_filter = ("status", ("team", OwnTeamsFilter))
    list_select_related = ("team",)
    large_fields = ("arguments", "details", "submission", "outcome")
    ordering = ("-id",)
    # Not the arguments, context or outcome: only the card and the trail have them masked.
    fields = (
        *("public_id", "team", "program", "protocol", "session", "project", "tool", "request"),
        *("status", "held", "reason", "barred", "created_at", "deadline", "decided_at"),
        *("started_at", "reported_at"),
    )
