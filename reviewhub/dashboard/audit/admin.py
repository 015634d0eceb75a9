"""The trail in the admin site. It is here because rights come from `accounts`, a higher layer."""

from typing import Any

from django.contrib import admin
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.functional import cached_property

from reviewhub.accounts import auditing
from reviewhub.accounts.admin_base import HubAdmin, ReadOnlyAdmin, signed_in_user
from reviewhub.audit import chain
from reviewhub.audit.models import AuditEvent, ChainHead
from reviewhub.audit.query import Filters

NEWEST = 10_000


class _Newest(Paginator):
    """Counting a long trail is slow. The Audit page reaches all of it."""

    @cached_property
    def count(self) -> int:
        return self.object_list[:NEWEST].count()  # type: ignore[attr-defined]


@admin.display(description="hash")
def _hash(row: AuditEvent | ChainHead) -> str:
    return bytes(row.hash).hex()


@admin.register(AuditEvent)
class EventAdmin(ReadOnlyAdmin):
    list_display = ("seq", "at", "team", "actor_name", "action", "agent", "tool")
    fields = readonly_fields = ("seq", *chain.Header._fields, "detail", "chain_hash")
    search_fields = ("thread__exact", "call__exact")
    search_help_text = "A thread's or a call's id. The Audit page has every filter."
    ordering = ("-seq",)
    sortable_by = ()
    paginator = _Newest
    show_full_result_count = False
    chain_hash = staticmethod(_hash)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return auditing.events_for(signed_in_user(request), Filters()).defer("detail")

    def view_on_site(self, event: AuditEvent) -> str:
        return reverse("audit-event", args=[event.seq])


@admin.register(ChainHead)
class HeadAdmin(HubAdmin, ReadOnlyAdmin):
    list_display = fields = readonly_fields = ("seq", "chain_hash")
    chain_hash = staticmethod(_hash)
