from datetime import datetime
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import DateTimeField, Q, QuerySet
from django.http import HttpRequest, HttpResponse

from reviewhub.accounts import actions, tokens
from reviewhub.accounts.admin.people import own_memberships
from reviewhub.accounts.admin_base import TeamRowsAdmin, signed_in_user
from reviewhub.accounts.models import Token, User


@admin.register(Token)
class TokenAdmin(TeamRowsAdmin):
    """Admins issue programs' tokens and revoke anyone's. People issue their own."""

    list_display = (
        *("name", "user", "prefix", "scope", "live"),
        *("created_at", "last_used_at", "expires"),
    )
    list_filter = ("scope",)
    search_fields = ("name", "user__username", "prefix")
    actions = ("revoke",)
    # Django's own pair of boxes has no labels for a screen reader.
    formfield_overrides = {
        DateTimeField: {
            "form_class": forms.DateTimeField,
            "widget": forms.DateTimeInput({"type": "datetime-local"}),
            "help_text": "Left empty, it lasts for ever, or as long as the hub lets it.",
        }
    }

    def visible(self, request: HttpRequest) -> Q:
        return Q(user__in=own_memberships(request).values("user"))

    @admin.display(boolean=True)
    def live(self, token: Token) -> bool:
        return token.is_live

    @admin.display(ordering="expires_at")
    def expires(self, token: Token) -> datetime | None:
        return token.ends_at

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_fields(self, request: HttpRequest, obj: Token | None = None) -> Any:
        if obj is None:
            return ("user", "name", "scope", "expires_at")
        return (*self.list_display, "revoked_at")

    def formfield_for_choice_field(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        # A form that leaves the scope out gets the model's default, as it did before scopes.
        return super().formfield_for_choice_field(db_field, request, required=False, **kwargs)

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        programs = User.objects.filter(is_program=True, is_active=True)
        kwargs["queryset"] = programs.filter(pk__in=own_memberships(request).values("user"))
        return super().formfield_for_foreignkey(db_field, request, label="Program", **kwargs)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        by, sent = signed_in_user(request), tokens.submission_of(request)
        raw = actions.issue_token(
            by, obj.user, obj.name, scope=obj.scope, expires_at=obj.expires_at, submission=sent
        )
        obj.pk, obj.raw = Token.objects.get(digest=tokens.digest(raw)).pk, raw

    def response_add(self, request: HttpRequest, obj: Any, *args: Any, **kw: Any) -> HttpResponse:
        return self.show_once(request, f"{obj.user}'s new token", obj.raw)

    @admin.action(description="Revoke the selected tokens", permissions=["view"])
    def revoke(self, request: HttpRequest, selected: QuerySet[Token]) -> None:
        for token in selected:
            actions.revoke_token(signed_in_user(request), token)
        self.message_user(request, "Revoked.")
