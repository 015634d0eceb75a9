"""The Rules page. A lead may read it without being able to open the admin."""

from dataclasses import dataclass
from itertools import groupby

from django.db.models import F, Q
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from reviewhub.accounts.models import Role
from reviewhub.approvals import known_tools
from reviewhub.approvals.models import Rule
from reviewhub.approvals.rule_warnings import warnings_for
from reviewhub.dashboard.pages import PageRequest, page
from reviewhub.dashboard.readers import reader_of
from reviewhub.refusals import Forbidden
from reviewhub.runtime.gate.rules.checks import problem_with
from reviewhub.runtime.gate.rules.spec import EFFECTS


@dataclass(frozen=True)
class Listed:
    rule: Rule
    problem: str
    warnings: list[str]
    editable: bool


@page
@require_safe
def rules(request: PageRequest) -> HttpResponse:
    reader = reader_of(request.user)
    if not reader.holds_anywhere(Role.LEAD):
        raise Forbidden("Reading the rules needs the lead role.")
    led = [team for team in reader.roles if reader.holds(Role.LEAD, team)]
    found = (
        Rule.objects.filter(Q(team=None) | Q(team__in=led))
        .select_related("team")
        .order_by(F("team__slug").asc(nulls_last=True), "name")
    )
    inventory, groups = known_tools.take(), []
    for team, its_rules in groupby(found, lambda rule: rule.team):
        editable = reader.holds(Role.ADMIN, team.pk) if team else reader.superuser
        # Deny, ask, allow: the order in which they overrule each other.
        ordered = sorted(
            its_rules, key=lambda rule: (not rule.enabled, -EFFECTS.index(rule.effect))
        )
        listed = [
            Listed(
                each,
                problem_with(each.spec, inventory),
                # Those about a rule of the whole hub would name other people's teams.
                warnings_for(each.spec, team, inventory) if editable or team else [],
                editable,
            )
            for each in ordered
        ]
        groups.append((team, listed))
    context = {"groups": groups, "is_admin": reader.holds_anywhere(Role.ADMIN)}
    return render(request, "rules/rules.html", context)
