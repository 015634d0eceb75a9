from typing import Any

from allauth.socialaccount.models import SocialAccount
from django import forms
from django.conf import settings
from django.contrib import admin
from django.contrib.auth.password_validation import validate_password
from django.db.models import DateField, Prefetch, Q, QuerySet
from django.http import HttpRequest

from reviewhub.accounts import access, actions
from reviewhub.accounts.admin_base import ReadOnlyAdmin, TeamRowsAdmin, signed_in_user
from reviewhub.accounts.away_field import AwayField
from reviewhub.accounts.models import Membership, MembershipQuerySet, Role, Team, User

PROFILE = ("email", "first_name", "last_name", "timezone")


def own_memberships(request: HttpRequest) -> MembershipQuerySet:
    return Membership.objects.filter(team__in=access.teams_of(request.user, Role.ADMIN))


class AccountForm(forms.ModelForm):
    new_password = forms.CharField(
        required=False,
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Leave it empty to keep the present one.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if isinstance(away := self.fields.get("away_until"), AwayField):
            self.initial["away_until"] = away.start_from(self.instance)

    def clean_new_password(self) -> str:
        if password := self.cleaned_data["new_password"]:
            validate_password(password, self.instance)
        return password


class NewAccountForm(AccountForm):
    team = forms.ModelChoiceField(Team.objects.none())
    role = forms.ChoiceField(
        choices=Role.choices,
        initial=Role.REVIEWER,
        help_text="A program starts threads with a token, and never signs in or decides. "
        "Once it is saved, give it an owner on its own page.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["new_password"].label = "Password"
        self.fields["new_password"].help_text = "Leave it empty for a program."

    def clean(self) -> None:
        super().clean()
        role, password = self.cleaned_data.get("role"), self.cleaned_data.get("new_password")
        if role == Role.PROGRAM and password:
            self.add_error("new_password", "A program has tokens and no password.")
        if role != Role.PROGRAM and settings.REVIEWHUB_SSO_ONLY:
            self.add_error("role", "People get an account by single sign-on. Then invite them.")
        elif role != Role.PROGRAM and password == "":
            self.add_error("new_password", "A person needs a password to sign in with.")


@admin.register(User)
class UserAdmin(TeamRowsAdmin):
    list_display = ("username", "email", "roles", "is_active", "last_login")
    list_filter = ("is_active", "is_program")
    search_fields = ("username", "email", "first_name", "last_name")
    actions = ("unlock", "reset_second_factor", "cut_off")
    formfield_overrides = {DateField: {"form_class": AwayField, "widget": AwayField.widget}}

    def visible(self, request: HttpRequest) -> Q:
        return Q(pk__in=own_memberships(request).values("user"))

    def get_queryset(self, request: HttpRequest) -> Any:
        shown = Prefetch("memberships", own_memberships(request).select_related("team"), "shown")
        return super().get_queryset(request).prefetch_related(shown)

    @admin.display
    def roles(self, user: Any) -> str:
        roles = [f"{m.role} in {m.team.slug}" for m in user.shown]
        return ", ".join(["superuser", *roles] if user.is_superuser else roles) or "none yet"

    def has_change_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        allowed = super().has_change_permission(request)
        return allowed and (obj is None or access.manages(request.user, obj))

    def get_fields(self, request: HttpRequest, obj: User | None = None) -> Any:
        if obj is None:
            return ("username", "team", "role", "email", "new_password")
        if obj.is_program:
            return ("username", "roles", "owner", "is_active")
        may_set = self.has_change_permission(request, obj) and not settings.REVIEWHUB_SSO_ONLY
        password = ("new_password",) if may_set else ()
        rights = ("is_active", "is_superuser", "last_login")
        return ("username", "roles", *PROFILE, "away_until", *password, *rights)

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> Any:
        fixed = ("username", "roles", "last_login") if obj else ()
        return fixed if signed_in_user(request).is_superuser else (*fixed, "is_superuser")

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kw: Any
    ) -> Any:
        help_texts = {
            "is_active": "Untick to end this account's access and revoke its tokens and grants.",
            "is_superuser": "A superuser is an admin of every team.",
        }
        base = AccountForm if obj else NewAccountForm
        form: Any = super().get_form(request, obj, change, form=base, help_texts=help_texts, **kw)
        if obj is None:
            # A field of its own, since declared fields are shared between requests.
            teams = access.teams_of(request.user, Role.ADMIN)
            form.base_fields["team"] = forms.ModelChoiceField(teams, empty_label=None)
        elif "owner" in form.base_fields:
            in_team = Q(memberships__team__in=obj.memberships.values("team"), is_program=False)
            people = User.objects.filter(in_team | Q(pk=obj.owner_id))
            form.base_fields["owner"].queryset = people.distinct()
        return form

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        by, data = signed_in_user(request), form.cleaned_data
        if not change:
            obj.pk = _add(by, data).pk
            return
        changed = {name: data[name] for name in form.changed_data}
        actions.update_profile(by, obj, **{name: changed.get(name) for name in PROFILE})
        if "away_until" in changed:
            actions.set_away(by, obj, changed["away_until"])
        if "owner" in changed:
            actions.set_owner(by, obj, changed["owner"])
        if "new_password" in changed:
            actions.set_password(by, obj, changed["new_password"])
        if "is_superuser" in changed:
            actions.set_superuser(by, obj, changed["is_superuser"])
        if "is_active" in changed:
            (actions.reactivate if changed["is_active"] else actions.deactivate)(by, obj)

    @admin.action(
        description="Lift the lock after wrong passwords or codes", permissions=["change"]
    )
    def unlock(self, request: HttpRequest, users: QuerySet[User]) -> None:
        for user in users:
            actions.unlock(signed_in_user(request), user)
        self.message_user(request, "They can try to sign in again now.")

    @admin.action(description="Reset two-factor sign-in, for a lost device", permissions=["change"])
    def reset_second_factor(self, request: HttpRequest, users: QuerySet[User]) -> None:
        for user in users:
            actions.reset_second_factor(signed_in_user(request), user)
        self.message_user(request, "They are signed out, and can set it up afresh.")

    @admin.action(description="Cut off from my teams", permissions=["change"])
    def cut_off(self, request: HttpRequest, users: QuerySet[User]) -> None:
        outcomes = [
            f"Deactivated {user}."
            if actions.cut_off(signed_in_user(request), user)
            else f"Removed {user} from your teams. They stay in others."
            for user in users
        ]
        self.message_user(request, " ".join(outcomes))


def _add(by: User, data: dict[str, Any]) -> User:
    if data["role"] == Role.PROGRAM:
        return actions.add_program(by, data["username"], team=data["team"])
    return actions.add_person(
        by,
        data["username"],
        team=data["team"],
        role=data["role"],
        password=data["new_password"],
        email=data["email"],
    )


@admin.register(SocialAccount)
class IdentityAdmin(ReadOnlyAdmin):
    list_display = fields = ("user", "provider", "uid", "date_joined")
    search_fields = ("user__username", "uid")

    def visible(self, request: HttpRequest) -> Q:
        return Q(user__in=own_memberships(request).values("user"))

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_superuser

    def delete_model(self, request: HttpRequest, obj: SocialAccount) -> None:
        actions.unlink_identity(signed_in_user(request), obj)
