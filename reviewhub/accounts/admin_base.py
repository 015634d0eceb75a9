"""What every page of the admin site builds on: rights come from roles, team by team."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render

from reviewhub.accounts import access
from reviewhub.accounts.models import Role, Team, User
from reviewhub.accounts.stale_forms import NoticesChanges
from reviewhub.audit.trail import action
from reviewhub.refusals import Refusal


def signed_in_user(request: HttpRequest) -> User:
    """The signed-in person, on a page that only opens for one."""
    assert isinstance(request.user, User)
    return request.user


class RoleAdmin(admin.ModelAdmin):
    """Open to any team's admin. Save through an action: its refusal is shown as a message."""

    show_facets = admin.ShowFacets.NEVER  # counting for every filter reads the whole table
    change_form_template = "accounts/admin_change_form.html"

    def has_module_permission(self, request: HttpRequest) -> bool:
        # Asked several times for each model on every page, and each answer is a query.
        if not hasattr(request, "_is_admin"):
            request._is_admin = request.user.is_staff  # type: ignore[attr-defined]
        return bool(request._is_admin)  # type: ignore[attr-defined]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_module_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        # Django lets a URL filter on any column, so a secret could be guessed letter by letter.
        offered = {
            f[0] if isinstance(f, tuple | list) else f for f in self.get_list_filter(request)
        }
        columns = {f.name for f in self.opts.fields if not (f.is_relation or f.primary_key)}
        if lookup.partition("__")[0] in columns - offered - {self.date_hierarchy}:
            return False
        return super().lookup_allowed(lookup, value, request)

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        actions = super().get_actions(request)
        actions.pop("delete_selected", None)  # it would bypass the audited action
        return actions

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any
    ) -> Any:
        if obj is not None:
            base = kwargs.get("form", self.form)
            kwargs["form"] = type(base.__name__, (NoticesChanges, base), {})
        return super().get_form(request, obj, change, **kwargs)

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self._refusing(super().changeform_view, request, *args, **kwargs)

    def changelist_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self._refusing(super().changelist_view, request, *args, **kwargs)

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self._refusing(super().delete_view, request, *args, **kwargs)

    def show_once(self, request: HttpRequest, title: str, secret: str) -> HttpResponse:
        """A page with a new secret on it. A message would leave the secret in a cookie."""
        context = {"title": title, "secret": secret, "opts": self.opts}
        page = self.admin_site.each_context(request) | context
        return render(request, "accounts/admin_secret.html", page)

    def _refusing(self, view: Any, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if request.method != "POST":
            return view(request, *args, **kwargs)
        try:
            # Outside the admin's own transaction, so that the chain's head is locked last.
            with action():
                response = view(request, *args, **kwargs)
        except Refusal as refusal:
            self.message_user(request, refusal.message, messages.ERROR)
            return HttpResponseRedirect(request.get_full_path())
        # Someone who has just stepped down would be sent on to a page that is closed to them.
        return response if request.user.is_staff else HttpResponseRedirect("/")


class TeamRowsAdmin(RoleAdmin):
    """Shows an admin the rows of their own teams, and a superuser every row.

    `team_field` is the path to the row's team, such as "thread__team". Set `team_is_slug` where
    it ends in a slug. A row with no team is the whole hub's, and only a superuser sees it.
    """

    team_field = "team"
    team_is_slug = False

    def visible(self, request: HttpRequest) -> Q:
        teams = access.teams_of(request.user, Role.ADMIN)
        return Q(**{f"{self.team_field}__in": teams.values("slug" if self.team_is_slug else "pk")})

    def get_queryset(self, request: HttpRequest) -> QuerySet[Model]:
        rows = super().get_queryset(request)
        return rows if signed_in_user(request).is_superuser else rows.filter(self.visible(request))

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.related_model is Team:
            teams = kwargs["queryset"] = access.teams_of(request.user, Role.ADMIN)
            if kwargs.get("required", not db_field.blank) and len(teams) == 1:  # blank means all
                kwargs["initial"] = teams[0]
        return super().formfield_for_foreignkey(db_field, request, **kwargs)


class ReadOnlyAdmin(TeamRowsAdmin):
    """For records that nobody edits, a superuser included."""

    # Read only for the page of one row, since a list of a hundred could take gigabytes.
    large_fields: tuple[str, ...] = ()

    def get_queryset(self, request: HttpRequest) -> QuerySet[Model]:
        return super().get_queryset(request).defer(*self.large_fields)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class HubAdmin(RoleAdmin):
    """For what belongs to no team: superusers only."""

    def has_module_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active and request.user.is_superuser

    def get_queryset(self, request: HttpRequest) -> QuerySet[Model]:
        # The admin looks a row up before it asks whether the visitor may see it.
        if not self.has_module_permission(request):
            return self.model._default_manager.none()
        return super().get_queryset(request)


class OwnTeamsFilter(admin.RelatedFieldListFilter):
    """`list_filter = [("team", OwnTeamsFilter)]`: the plain filter would name every team."""

    def field_choices(self, field: Any, request: HttpRequest, model_admin: Any) -> list[Any]:
        return [(team.pk, str(team)) for team in access.teams_of(request.user, Role.ADMIN)]
