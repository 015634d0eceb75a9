from datetime import date
from urllib.parse import urlencode

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from reviewhub.accounts import access
from reviewhub.accounts.models import Role
from reviewhub.dashboard.insights import panels
from reviewhub.dashboard.pages import PageRequest, page
from reviewhub.insights import rollups
from reviewhub.insights.report import report
from reviewhub.insights.tally import QUICK_SECONDS
from reviewhub.refusals import Forbidden, Invalid, NotFound

PERIODS = ("7", "30", "90")


@page
@require_safe
def insights(request: PageRequest) -> HttpResponse:
    teams = dict(
        access.teams_of(request.user, Role.LEAD).order_by("name").values_list("slug", "name")
    )
    if not teams:
        raise Forbidden("Insights need the lead role in a team.")
    team, days = request.GET.get("team", ""), request.GET.get("days") or "30"
    if team and team not in teams:
        raise NotFound("You lead no such team.")
    if days not in PERIODS:
        raise Invalid(f"`days` must be one of {', '.join(PERIODS)}.")
    # Runners do most of the counting. One batch adds the newest events without slowing the page.
    behind = rollups.catch_up(batches=1)
    found = report([team] if team else list(teams), int(days))
    context = {
        **panels.of(found),
        "teams": teams,
        "team": team,
        "periods": PERIODS,
        "days": days,
        "behind": behind,
        "trail": _trail_url(team, min(found.days)),
        "quick_seconds": QUICK_SECONDS,
        "stampers": [{**found.reviewers[name], "name": name} for name in found.rubber_stampers],
    }
    return render(request, "insights/insights.html", context)


def _trail_url(team: str, since: date) -> str:
    return f"{reverse('audit')}?{urlencode({'team': team, 'since': since})}"
