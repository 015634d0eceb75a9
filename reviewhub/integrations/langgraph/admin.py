"""Read-only. The serialized data is left out: it can hold secrets, and cannot be masked."""

from django.contrib import admin

from reviewhub.accounts.admin_base import ReadOnlyAdmin
from reviewhub.integrations.langgraph.models import Saved, SavedCheckpoint, SavedValue, SavedWrite


@admin.register(SavedCheckpoint, SavedValue, SavedWrite)
class SavedAdmin(ReadOnlyAdmin):
    team_field = "owner__team"
    list_display = ("__str__", "thread_id", "namespace", "size")
    search_fields = ("thread_id__exact",)
    readonly_fields = ("size",)

    def size(self, row: Saved) -> str:
        return f"{len(row.data):,} bytes"
