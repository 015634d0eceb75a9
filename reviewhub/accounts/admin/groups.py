from typing import Any

from django import forms
from django.contrib import admin
from django.core.validators import RegexValidator, slug_re
from django.http import HttpRequest

from reviewhub.accounts import actions
from reviewhub.accounts.admin.people import own_memberships
from reviewhub.accounts.admin_base import OwnTeamsFilter, TeamRowsAdmin, signed_in_user
from reviewhub.accounts.models import Group, Membership, User


class GroupForm(forms.ModelForm):
    """`GroupAdmin.get_form` gives it `people` and `set_by`, which depend on who is looking."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if name := self.fields.get("name"):
            name.validators = [RegexValidator(slug_re, "Use only a to z, digits, - and _.")]
        if self.instance.pk:
            self.initial["people"] = list(self.instance.members)
            self.initial["set_by"] = self.instance.program and self.instance.program.user

    def clean_name(self) -> str:
        name = str(self.cleaned_data["name"]).lower()
        if User.objects.filter(username__iexact=name).exists():
            raise forms.ValidationError("That is a username. Choose another name.")
        return name

    def clean(self) -> None:
        super().clean()
        team = self.instance.team if self.instance.pk else self.cleaned_data.get("team")
        chosen = [*self.cleaned_data.get("people", ()), self.cleaned_data.get("set_by")]
        for user in filter(None, chosen if team else ()):
            if not Membership.objects.filter(team=team, user=user).exists():
                field = "set_by" if user.is_program else "people"
                self.add_error(field, f"{user} is not in the team {team}.")


@admin.register(Group)
class GroupAdmin(TeamRowsAdmin):
    list_display = ("name", "team", "member_names", "set_by_program")
    list_filter = (("team", OwnTeamsFilter),)
    fields = ("name", "team", "people", "set_by")
    search_fields = ("name",)

    @admin.display(description="members")
    def member_names(self, group: Group) -> str:
        return ", ".join(map(_with_absence, group.members)) or "Nobody"

    def set_by_program(self, group: Group) -> str:
        return group.program_name or "-"

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def get_readonly_fields(self, request: HttpRequest, obj: Group | None = None) -> Any:
        return ("name", "team") if obj else ()

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kw: Any
    ) -> Any:
        memberships = obj.team.memberships.all() if obj else own_memberships(request)
        accounts = User.objects.filter(memberships__in=memberships.working()).distinct()
        people = forms.ModelMultipleChoiceField(
            accounts.filter(is_program=False),
            label="Members",
            required=False,
            widget=forms.CheckboxSelectMultiple,
        )
        people.label_from_instance = _with_absence  # type: ignore[method-assign, assignment]
        set_by = forms.ModelChoiceField(
            accounts.filter(is_program=True),
            label="Set by program",
            required=False,
            empty_label="None",
            help_text="Such as an on-call tool. Its token may then set the members over REST.",
        )
        form = type("GroupForm", (GroupForm,), {"people": people, "set_by": set_by})
        return super().get_form(request, obj, change, form=form, **kw)

    def save_model(self, request: HttpRequest, obj: Group, form: Any, change: bool) -> None:
        names = [user.username for user in form.cleaned_data["people"]]
        program = str(form.cleaned_data["set_by"] or "")
        by = signed_in_user(request)
        obj.pk = actions.set_group(by, obj.team, obj.name, names, program=program).pk

    def delete_model(self, request: HttpRequest, obj: Group) -> None:
        actions.delete_group(signed_in_user(request), obj)


def _with_absence(user: User) -> str:
    if not user.is_active:
        return f"{user} (deactivated)"
    return f"{user} (away until {user.away_until})" if user.is_away else user.username
