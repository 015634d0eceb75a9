"""The rules that a team's own decisions suggest. A lead may look, and an admin may adopt."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from reviewhub.accounts import access
from reviewhub.accounts.models import Role, Team, User
from reviewhub.approvals.actions import save_rule
from reviewhub.approvals.dry_run import try_rule
from reviewhub.dashboard.pages import PageRequest, is_partial, page
from reviewhub.refusals import Conflict, Forbidden
from reviewhub.rulebook.history import DAYS, suggestions_for
from reviewhub.rulebook.records import Suggestion

MOST_SHOWN = 50


@page
@require_safe
def suggestions(request: PageRequest) -> HttpResponse:
    teams = list(access.teams_of(request.user, Role.LEAD).order_by("name"))
    team = _team(request.user, request.GET.get("team") or (teams[0].slug if teams else ""))
    found = suggestions_for(team)
    context = {
        "team": team,
        "teams": teams,
        "suggestions": found[:MOST_SHOWN],
        "more": len(found[MOST_SHOWN:]),
        "days": DAYS,
        "may_adopt": access.holds(request.user, team, Role.ADMIN),
    }
    return render(request, "rules/suggestions.html", context)


@page
@require_safe
def dry_run(request: PageRequest) -> HttpResponse:
    team = _team(request.user, request.GET.get("team", ""))
    suggestion = _named(team, request.GET.get("id"))
    report = try_rule(request.user, team, suggestion.spec)
    template = "rules/report.html" if is_partial(request) else "rules/dry_run.html"
    return render(request, template, {"team": team, "draft": suggestion.spec, "report": report})


@page
@require_POST
def adopt(request: PageRequest) -> HttpResponse:
    team = _team(request.user, request.POST.get("team", ""))
    access.require(request.user, team, Role.ADMIN)
    suggestion = _named(team, request.POST.get("id"))
    rule = save_rule(request.user, suggestion.spec)
    messages.success(request, f"“{rule.name}” is now a rule of {team}.")
    return redirect(reverse("rule-suggestions", query={"team": team.slug}))


def _team(user: User, slug: str) -> Team:
    for team in access.teams_of(user, Role.LEAD):
        if team.slug == slug:
            return team
    raise Forbidden("Suggested rules need the lead role in the team that they are for.")


def _named(team: Team, id: str | None) -> Suggestion:
    """Worked out afresh, so that a denial since the page was opened still counts."""
    for suggestion in suggestions_for(team):
        if suggestion.id == id:
            return suggestion
    raise Conflict(
        "That rule is no longer suggested: it was adopted, or newer decisions changed it."
    )
