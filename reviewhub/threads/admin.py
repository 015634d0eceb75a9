"""Execution records, read-only. Their text can hold secrets, so it is shown through the mask."""

from typing import Any

from django.contrib import admin
from django.utils.html import format_html

from reviewhub.accounts.admin_base import HubAdmin, OwnTeamsFilter, ReadOnlyAdmin
from reviewhub.runtime.basics import codec
from reviewhub.threads.models import Call, Checkpoint, Definition, Thread
from reviewhub.threads.store import ThreadStore


def _shown(thread: Thread, value: Any) -> str:
    return format_html("<pre>{}</pre>", codec.pretty(thread.mask(value)))


@admin.register(Thread)
class ThreadAdmin(ReadOnlyAdmin):
    list_display = ("public_id", "agent", "status", "team", "starter", "created_at")
    list_filter = ("status", ("team", OwnTeamsFilter))
    list_select_related = ("team", "starter")
    search_fields = ("public_id__startswith",)
    exclude = ("origin", "context")


@admin.register(Checkpoint)
class CheckpointAdmin(ReadOnlyAdmin):
    team_field = "thread__team"
    list_display = ("id", "thread", "kind", "node", "created_at")
    list_select_related = ("thread",)
    search_fields = ("thread__public_id__exact",)
    exclude = large_fields = ("change", "snapshot")
    readonly_fields = ("what_changed",)

    def what_changed(self, checkpoint: Checkpoint) -> str:
        return _shown(checkpoint.thread, codec.decode(checkpoint.change))


@admin.register(Call)
class CallAdmin(ReadOnlyAdmin):
    team_field = "thread__team"
    list_display = ("id", "thread", "kind", "name", "status", "attempts", "created_at")
    list_select_related = ("thread",)
    search_fields = ("thread__public_id__exact",)
    exclude = large_fields = ("arguments", "result", "notes", "late")
    readonly_fields = ("arguments_and_result",)

    def arguments_and_result(self, row: Call) -> str:
        (call,) = ThreadStore(row.thread).find_calls("c.id = %s", [row.pk])
        shown = {"arguments": call.arguments, "result": call.result, "late": call.late}
        return _shown(row.thread, shown)


@admin.register(Definition)
class DefinitionAdmin(HubAdmin, ReadOnlyAdmin):
    list_display = ("digest",)
