"""The dry run of a rule for a whole tool, at an address that a lead can send to an admin."""

from dataclasses import replace

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from reviewhub.accounts import access
from reviewhub.accounts.models import Role
from reviewhub.approvals import known_tools
from reviewhub.approvals.dry_run import try_rule
from reviewhub.dashboard.pages import PageRequest, page
from reviewhub.refusals import Forbidden
from reviewhub.runtime.gate.rules.checks import check
from reviewhub.runtime.gate.rules.spec import BadRule, Spec


@page
def dry_run(request: PageRequest) -> HttpResponse:
    """It takes no condition: that is code, and a link must not be able to run any."""
    slug, agent, tool = (request.GET.get(name, "") for name in ("team", "agent", "tool"))
    team = next((t for t in access.teams_of(request.user, Role.LEAD) if t.slug == slug), None)
    if team is None:
        raise Forbidden("A dry run needs the lead role in the team that it is for.")
    effect = request.GET.get("effect", "allow")
    name = f"{effect.capitalize()} {tool or 'every tool'} for {agent or 'every agent'}"
    draft = Spec(name[:100], team.slug, effect, agent, tool)
    known = known_tools.take()
    try:
        check(draft, known)
    except BadRule:
        draft = replace(draft, outside=True)  # its names come from the trail, not from a typist
        check(draft, known)
    context = {"team": team, "draft": draft, "report": try_rule(request.user, team, draft)}
    if access.holds(request.user, team, Role.ADMIN):
        filled = draft.as_written() | {"team": team.pk}
        context["add_url"] = reverse("admin:approvals_rule_add", query=filled)
    return render(request, "rules/dry_run.html", context)
