"""The rules that were in force on a day, read from the trail, which outlives a deleted rule."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from reviewhub.accounts import auditing
from reviewhub.audit import kept_facts, query
from reviewhub.audit.models import AuditEvent
from reviewhub.dashboard.audit.forms import RulesForm, start_of
from reviewhub.dashboard.audit.lists import form_for
from reviewhub.dashboard.audit.proof import proof_for
from reviewhub.dashboard.pages import PageRequest, page
from reviewhub.runtime.basics.audit_actions import Action

_ACTIONS = (Action.RULE_ADDED, Action.RULE_CHANGED, Action.RULE_DELETED)
_SHOWN_APART = ("name", "team", "effect", "version", "was", "enabled")


@dataclass
class Version:
    saved: AuditEvent
    ended: AuditEvent | None = None

    @property
    def terms(self) -> dict[str, Any]:
        named = self.saved.data.items()
        return {name.replace("_", " "): value for name, value in named if name not in _SHOWN_APART}


def in_force(teams: Collection[str] | None, start: datetime, end: datetime) -> Iterator[Version]:
    """Each version that held at any moment in between. The whole hub's rules hold in every team."""
    events = AuditEvent.objects.filter(action__in=_ACTIONS)
    versions: list[Version] = []
    current: dict[str, Version] = {}
    for event in kept_facts.in_order(events):
        if teams is None or event.team in ("", *teams):
            if before := current.pop(event.subject, None):
                before.ended = event
            if event.action != Action.RULE_DELETED:
                versions.append(current.setdefault(event.subject, Version(event)))
    for each in versions:
        held = each.saved.at < end and (each.ended is None or each.ended.at > start)
        if held and each.saved.data.get("enabled", True):
            yield each


@page
@require_safe
def rules(request: PageRequest) -> HttpResponse:
    teams, form = auditing.audited_teams(request.user), form_for(request, RulesForm)
    versions, day = [], timezone.localdate()
    if form.is_valid():
        day = form.cleaned_data["day"] or day
        teams_shown = query.teams_within(form.cleaned_data["team"], teams)
        versions = list(in_force(teams_shown, start_of(day), start_of(day + timedelta(1))))
    versions.sort(key=lambda each: (each.saved.team, str(each.saved.data.get("name")).casefold()))
    proof = proof_for(request.user, [each.saved.seq for each in versions])
    context = {"form": form, "day": day, "versions": versions, "proof": proof, "teams": teams}
    return render(request, "audit/rules.html", context, status=422 if form.errors else 200)
