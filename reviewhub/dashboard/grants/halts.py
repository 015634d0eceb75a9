"""The halt switch, and the banner that every page shows while it is on."""

from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST

from reviewhub.accounts.access import teams_of
from reviewhub.accounts.models import Role, User
from reviewhub.approvals import access, actions
from reviewhub.approvals.models import ApprovalRequest, Halt
from reviewhub.dashboard.pages import PageRequest, page
from reviewhub.dashboard.readers import Reader, reader_of
from reviewhub.refusals import NotFound
from reviewhub.runner.catalog import catalog

RECENT_REQUESTS = 1000


def banner(reader: Reader) -> str:
    halts = _halts(reader)
    return render_to_string("grants/banner.html", {"halts": halts}) if halts else ""


def _halts(reader: Reader) -> QuerySet[Halt]:
    halts = Halt.objects.filter(Q(team=None) | Q(team__in=reader.roles))
    return halts.select_related("team", "set_by")


def switch(user: User) -> dict[str, Any]:
    """The context of grants/halts.html."""
    reader = reader_of(user)
    halts = [
        (halt, reader.holds(Role.ADMIN, halt.team_id) if halt.team_id else reader.superuser)
        for halt in _halts(reader)
    ]
    if not reader.holds_anywhere(Role.ADMIN):
        return {"halts": halts}
    # The catalogue lacks outside agents, so their names come from their requests.
    recent = ApprovalRequest.objects.filter(team__in=reader.roles).order_by("-pk")
    asked = recent.values_list("agent", flat=True)[:RECENT_REQUESTS]
    return {
        "halts": halts,
        "may_halt": True,
        "managed": teams_of(user, Role.ADMIN),
        "agents": sorted({*catalog().agents, *catalog().toolboxes, *asked}),
    }


@page
@require_POST
def halt(request: PageRequest) -> HttpResponse:
    slug = request.POST.get("team", "")
    team = next((team for team in teams_of(request.user) if team.slug == slug), None)
    if slug and team is None:
        raise NotFound("You are in no team of that name.")
    actions.halt(request.user, team, request.POST.get("agent", ""), request.POST.get("reason", ""))
    return redirect("grants")


@page
@require_POST
def lift(request: PageRequest, halt_id: int) -> HttpResponse:
    found = access.halts_for(request.user).filter(pk=halt_id).first()
    if found is None:
        raise NotFound("There is no such halt. Someone may have lifted it already.")
    actions.lift_halt(request.user, found)
    return redirect("grants")
