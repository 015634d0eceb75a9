"""Admin pages for halts, and read-only ones for requests, decisions and grants."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import format_html

from reviewhub.accounts.admin_base import (
    OwnTeamsFilter,
    ReadOnlyAdmin,
    TeamRowsAdmin,
    signed_in_user,
)
from reviewhub.approvals import actions
from reviewhub.approvals.listing import LARGE_COLUMNS
from reviewhub.approvals.models import ApprovalRequest, Claim, Comment, Decision, Grant, Halt
from reviewhub.runtime.basics import codec


@admin.register(ApprovalRequest)
class RequestAdmin(ReadOnlyAdmin):
    list_display = ("public_id", "agent", "tool", "kind", "status", "team", "created_at")
    list_filter = ("status", "kind", ("team", OwnTeamsFilter))
    list_select_related = ("team",)
    search_fields = ("thread__public_id__exact", "agent__exact", "tool__exact")
    show_full_result_count = False
    large_fields = LARGE_COLUMNS
    fields = (
        *("public_id", "created_at", "team", "requester", "thread", "agent", "agent_version"),
        *("kind", "tool", "risk", "card", "note"),
        *("approvals_needed", "role_needed", "reason_needed", "expires_at"),
        *("priority", "assigned_to", "escalate_at"),
        *("status", "settled_at", "author", "decision", "reason", "answer_given"),
        *("note_to_agent", "stopped"),
    )

    def card(self, request: ApprovalRequest) -> str:
        names = ("arguments", "details", "question", "options")
        return _as_json({name: value for name in names if (value := getattr(request, name))})

    def assigned_to(self, request: ApprovalRequest) -> str:
        return ", ".join(request.assigned) or "The whole team"

    @admin.display(description="settled by")
    def author(self, request: ApprovalRequest) -> str:
        return request.author.name if request.author else "-"

    @admin.display(description="answer")
    def answer_given(self, request: ApprovalRequest) -> str:
        """An answer is stored unmasked, because the runner needs it. So it is masked here."""
        if request.answer is None:
            return "-"
        if request.thread is None and request.secret_arguments:
            return "Hidden: it may repeat a secret argument."
        return _as_json(request.thread.mask(request.answer) if request.thread else request.answer)


def _as_json(value: Any) -> str:
    return format_html("<pre>{}</pre>", codec.pretty(value))


class _RequestRecordAdmin(ReadOnlyAdmin):
    team_field = "request__team"
    list_select_related = ("request", "user")
    large_fields = tuple(f"request__{name}" for name in LARGE_COLUMNS)
    ordering = ("-id",)
    search_fields = ("user__username__exact",)
    show_full_result_count = False


@admin.register(Decision)
class DecisionAdmin(_RequestRecordAdmin):
    list_display = ("created_at", "user", "decision", "request")


@admin.register(Claim)
class ClaimAdmin(_RequestRecordAdmin):
    list_display = ("created_at", "user", "request")


@admin.register(Comment)
class CommentAdmin(_RequestRecordAdmin):
    list_display = ("created_at", "user", "request")


@admin.register(Grant)
class GrantAdmin(ReadOnlyAdmin):
    list_display = ("tool", "session", "granted_by", "team", "expires_at", "revoked_at")
    list_filter = (("team", OwnTeamsFilter),)
    list_select_related = ("team", "granted_by")
    exclude = ("scope", "keys")  # digests of values that may be secret


@admin.register(Halt)
class HaltAdmin(TeamRowsAdmin):
    list_display = ("__str__", "reason", "set_by", "created_at")
    fields = ("team", "agent", "reason")

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def save_model(self, request: HttpRequest, obj: Halt, form: Any, change: bool) -> None:
        obj.pk = actions.halt(signed_in_user(request), obj.team, obj.agent, obj.reason).pk

    def delete_model(self, request: HttpRequest, obj: Halt) -> None:
        actions.lift_halt(signed_in_user(request), obj)
