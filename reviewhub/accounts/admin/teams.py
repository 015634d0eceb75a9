from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from reviewhub.accounts import actions
from reviewhub.accounts.admin_base import OwnTeamsFilter, TeamRowsAdmin, signed_in_user
from reviewhub.accounts.models import Membership, Team, User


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


class NewMembershipForm(forms.ModelForm):
    # Typed, not picked: a list would show one team's admin everybody in the hub.
    user = forms.ModelChoiceField(
        User.objects.all(),
        to_field_name="username",
        widget=forms.TextInput,
        label="Username",
        help_text="Someone who already has an account, or has used single sign-on once.",
        error_messages={"invalid_choice": "Nobody has that name."},
    )


@admin.register(Membership)
class MembershipAdmin(TeamRowsAdmin):
    list_display = fields = ("user", "team", "role")
    list_filter = ("role", ("team", OwnTeamsFilter))
    search_fields = ("user__username",)
    ordering = ("team__slug", "user__username")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def get_readonly_fields(self, request: HttpRequest, obj: Membership | None = None) -> Any:
        return ("user", "team") if obj else ()

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kw: Any
    ) -> Any:
        return super().get_form(
            request, obj, change, form=self.form if obj else NewMembershipForm, **kw
        )

    def save_model(self, request: HttpRequest, obj: Membership, form: Any, change: bool) -> None:
        obj.pk = actions.set_role(signed_in_user(request), obj.user, obj.team, obj.role).pk

    def delete_model(self, request: HttpRequest, obj: Membership) -> None:
        actions.remove_member(signed_in_user(request), obj.user, obj.team)
