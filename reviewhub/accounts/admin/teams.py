from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse

from reviewhub.accounts import actions
from reviewhub.accounts.admin_base import OwnTeamsFilter, TeamRowsAdmin, signed_in_user
from reviewhub.accounts.models import Invitation, Membership, Team, User


@admin.register(Team)
class TeamAdmin(TeamRowsAdmin):
    team_field = "pk"
    list_display = fields = ("slug", "name", "allow_self_approval", "grant_hours")
    search_fields = ("slug", "name")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.is_superuser

    def get_readonly_fields(self, request: HttpRequest, obj: Team | None = None) -> Any:
        return ("slug",) if obj else ()

    def save_model(self, request: HttpRequest, obj: Team, form: Any, change: bool) -> None:
        if change:
            changed = {name: form.cleaned_data[name] for name in form.changed_data}
            actions.update_team(signed_in_user(request), obj, **changed)
        else:
            obj.pk = actions.create_team(signed_in_user(request), **form.cleaned_data).pk


class _UsernameField(forms.ModelChoiceField):
    def to_python(self, value: Any) -> Any:
        return super().to_python(User.normalize_username((value or "").strip()))


class JoiningForm(forms.ModelForm):
    # Typed, not picked: a list would show one team's admin everybody in the hub.
    user = _UsernameField(
        User.objects.all(),
        to_field_name="username",
        widget=forms.TextInput,
        label="Username",
        help_text="Someone who already has an account, or has used single sign-on once. "
        "They join when they accept, or at once if a superuser adds a membership.",
        error_messages={"invalid_choice": "Nobody has that name."},
    )

    def _get_validation_exclusions(self) -> set[str]:
        """A second invitation is no duplicate: it replaces the first."""
        excluded: set[str] = super()._get_validation_exclusions()  # type: ignore[misc]
        return excluded | {"user"} if isinstance(self.instance, Invitation) else excluded


class JoiningAdmin(TeamRowsAdmin):
    """Memberships and invitations: a person, a team and a role."""

    list_filter = ("role", ("team", OwnTeamsFilter))
    search_fields = ("user__username",)
    ordering = ("team__slug", "user__username")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return self.list_display if obj else ("user", "team", "role")

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kw: Any
    ) -> Any:
        return super().get_form(request, obj, change, form=self.form if obj else JoiningForm, **kw)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        """Invite the person. `obj` stays unsaved, by which the next two know."""
        actions.invite(signed_in_user(request), obj.user, obj.team, obj.role)

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        return super().log_addition(request, obj, message) if obj.pk else None

    def response_add(self, request: HttpRequest, obj: Any, *args: Any, **kw: Any) -> HttpResponse:
        if obj.pk:
            return super().response_add(request, obj, *args, **kw)
        self.message_user(request, f"Invited {obj.user}. They join when they accept under Profile.")
        return HttpResponseRedirect(reverse("admin:accounts_invitation_changelist"))


@admin.register(Membership)
class MembershipAdmin(JoiningAdmin):
    list_display = ("user", "team", "role", "from_provider")

    def get_readonly_fields(self, request: HttpRequest, obj: Membership | None = None) -> Any:
        return ("user", "team", "from_provider") if obj else ()

    def save_model(self, request: HttpRequest, obj: Membership, form: Any, change: bool) -> None:
        by = signed_in_user(request)
        if change or by.is_superuser:
            obj.pk = actions.set_role(by, obj.user, obj.team, obj.role).pk
        else:
            super().save_model(request, obj, form, change)

    def delete_model(self, request: HttpRequest, obj: Membership) -> None:
        actions.remove_member(signed_in_user(request), obj.user, obj.team)


@admin.register(Invitation)
class InvitationAdmin(JoiningAdmin):
    list_display = ("user", "team", "role", "invited_by", "created_at")

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def delete_model(self, request: HttpRequest, obj: Invitation) -> None:
        actions.withdraw_invitation(signed_in_user(request), obj)
