"""What the page after a save shows, on the Notifications page and in the admin."""

from fnmatch import filter as matching
from typing import TypeVar

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest

from reviewhub.accounts import access
from reviewhub.accounts.models import Team, User
from reviewhub.approvals import known_tools
from reviewhub.notifications.filters import Filters
from reviewhub.notifications.models import Endpoint, Stream

Signing = TypeVar("Signing", Endpoint, Stream)


def remember_new_secret(request: HttpRequest, endpoint: Endpoint | Stream) -> None:
    """The secret is shown after a redirect, so that reloading the page adds no second endpoint."""
    if endpoint.secret:
        request.session[f"new_{endpoint._meta.model_name}"] = endpoint.pk


def take_new_secret(request: HttpRequest, among: QuerySet[Signing]) -> Signing | None:
    """The endpoint that this session has just added, the first time that it is asked for."""
    key = f"new_{among.model._meta.model_name}"
    added = among.filter(pk=request.session.get(key, 0)).first()
    if added:
        del request.session[key]
    return added


def warn_of_unknown_agents(request: HttpRequest, filters: Filters) -> None:
    """A mistyped name silences the channel. It is not refused: the agent may be yet to come."""
    if not filters.agents:
        return
    teams = access.teams_of(request.user)
    programs = User.objects.filter(is_program=True, memberships__team__in=teams)
    names = [*known_tools.take().agents, *programs.values_list("username", flat=True)]
    known = [name.lower() for name in names]
    if unknown := [name for name in filters.agents if not matching(known, name.lower())]:
        messages.warning(request, f"No agent is called {' or '.join(unknown)}. Check the spelling.")


def warn_of_unknown_assignees(request: HttpRequest, filters: Filters, team: Team) -> None:
    """Warn if a name under "Assigned to" matches no person or group in the team."""
    if not filters.assigned_to:
        return
    known = [name.lower() for name in known_tools.take().assignable_in(team.slug) or ()]
    if unknown := [name for name in filters.assigned_to if not matching(known, name.lower())]:
        names = " or ".join(unknown)
        messages.warning(
            request, f"No group or person in {team} is called {names}. Check the spelling."
        )
