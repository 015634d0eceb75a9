"""A dry run: what a draft rule would have changed among the calls in the trail.

It reads the trail and threads' contexts, and never the ledger. Both have their secrets masked, so
no condition, however it is worded, can learn anything of a secret here.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cache
from time import monotonic
from typing import Any

from django.db.models import Q
from django.utils import timezone

from reviewhub.accounts import access
from reviewhub.accounts.models import Role, Team, User
from reviewhub.approvals import known_tools
from reviewhub.approvals.models import Rule
from reviewhub.approvals.policy import policy_for, workspace
from reviewhub.audit.calls.summary import THREAD_BEGINNINGS
from reviewhub.audit.models import AuditEvent, action_in
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.audit_actions import ALLOWED, DENIED, Action
from reviewhub.runtime.basics.secrets import MASK
from reviewhub.runtime.gate.cards import Routing, Terms
from reviewhub.runtime.gate.effects.arguments import effects_of
from reviewhub.runtime.gate.effects.kinds import risk_of
from reviewhub.runtime.gate.grants import CallKeys, Grant
from reviewhub.runtime.gate.judge import Ask, Deny, Policy, Proposal, Verdict, judge
from reviewhub.runtime.gate.outside_tools import outside_proposal
from reviewhub.runtime.gate.paths import Place
from reviewhub.runtime.gate.rules.inventory import KnownTool
from reviewhub.runtime.gate.rules.meaning import condition_for
from reviewhub.runtime.gate.rules.outline import Outline
from reviewhub.runtime.gate.rules.ruling import UNCHECKED, ActiveRule, rule_on
from reviewhub.runtime.gate.rules.selectors import names_in
from reviewhub.runtime.gate.rules.spec import Spec, write_duration
from reviewhub.threads.models import Thread

DAYS = 90
_MOST_EVENTS, _MOST_SECONDS, _MOST_SHOWN = 10_000, 10, 50
_ACTIONS = (Action.REQUEST_RAISED, Action.CALL_ALLOWED, Action.CALL_STARTED, *DENIED)


@dataclass
class PastCall:
    event: AuditEvent  # the newest that holds its arguments
    card: dict[str, Any] | None = None  # if the gate asked
    refused: bool = False  # by a person

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(self.event.data["arguments"])

    @property
    def happened(self) -> str:
        if self.refused:
            return "Denied by a person"
        if self.event.action == Action.REQUEST_RAISED:
            return "Asked"
        verb = "Allowed" if self.event.action in ALLOWED else "Denied"
        return f"{verb} by {self.event.actor_name}"


@dataclass(frozen=True)
class Change:
    call: PastCall
    before: str
    after: str
    note: str

    @property
    def arguments(self) -> str:
        return str(codec.shorten(codec.as_text(self.call.arguments), 400))


@dataclass
class Report:
    days: int = DAYS
    calls: int = 0
    cut_short: bool = False
    secret: int = 0  # calls in which the condition reads a masked value
    failed: int = 0  # calls on which the draft's condition fails, whether or not that changes them
    failure: str = ""
    overruled: int = 0  # calls that a person denied and the draft would allow
    shifts: Counter[tuple[str, str]] = field(default_factory=Counter)
    changes: list[Change] = field(default_factory=list)

    @property
    def changed(self) -> int:
        return self.shifts.total()

    @property
    def summary(self) -> list[tuple[str, str, int]]:
        return [(*shift, count) for shift, count in self.shifts.most_common()]


def try_rule(user: User, team: Team | None, draft: Spec, replacing: Rule | None = None) -> Report:
    """Compare the rules as they are with the rules as they would be. It changes nothing."""
    if team:
        access.require(user, team, Role.LEAD)
    teams = {each.slug: each for each in ([team] if team else access.teams_of(user, Role.LEAD))}
    specs = [draft, *([replacing.spec] if replacing else [])]
    tools = {(a, t.name): t for a, known in known_tools.take().agents.items() for t in known}
    today = {slug: policy_for(each, "", "", (), Place()).rules for slug, each in teams.items()}
    version = replacing.version + 1 if replacing else 1
    new = (ActiveRule(0, version, draft),) if draft.enabled else ()
    outlines = [Outline(spec.condition) for spec in specs]
    reads_context = any(outline.reads_context for outline in outlines)
    requester_of, context_of = cache(_starter), cache(_context)
    report, stop = Report(), monotonic() + _MOST_SECONDS
    for call in _past_calls(list(teams), specs, report):
        if monotonic() > stop:
            report.cut_short = True
            break
        context = context_of(call.event.thread)
        if reads_context and context is None:
            continue
        report.calls += 1
        in_context = reads_context and MASK in codec.as_text(context)
        if in_context or any(_reads_a_secret(outline, call.arguments) for outline in outlines):
            report.secret += 1
            continue
        proposal, policy = _as_proposed(call, tools.get((call.event.agent, call.event.tool)))
        requester = requester_of(call.event.thread) or call.event.agent
        policy = replace(policy, requester=requester, context=context or {})
        if (alone := rule_on(new, policy.facts(proposal))) and UNCHECKED in alone.reason:
            report.failed, report.failure = report.failed + 1, alone.reason
        rules = today[call.event.team]
        kept = tuple(rule for rule in rules if not (replacing and rule.id == replacing.pk))
        before, _ = _in_words(judge(proposal, replace(policy, rules=rules)))
        after, why = _in_words(judge(proposal, replace(policy, rules=kept + new)))
        if before != after:
            report.shifts[before, after] += 1
            report.overruled += call.refused and after == "allow"
            report.changes.append(Change(call, before, after, why))
    report.changes.sort(key=lambda change: not (change.call.refused and change.after == "allow"))
    del report.changes[_MOST_SHOWN:]
    return report


def _past_calls(teams: list[str], specs: list[Spec], report: Report) -> Iterator[PastCall]:
    """Newest first, each once."""
    events = AuditEvent.objects.filter(
        _may_cover(specs, "agent") & _may_cover(specs, "tool"),
        team__in=teams,
        action__in=_ACTIONS,
        at__gte=timezone.now() - timedelta(days=DAYS),
    ).exclude(tool="")
    calls: dict[str, PastCall] = {}
    refused: set[str] = set()
    for count, event in enumerate(events.order_by("-seq")[:_MOST_EVENTS].iterator(200), 1):
        report.cut_short = count == _MOST_EVENTS
        data = event.data
        if data.get("kind", "approval") != "approval" or data.get("source") == "confirm":
            continue  # asked by the tool's body or after a crash, which no rule decides
        if event.action == Action.REQUEST_DENIED:
            refused.add(event.call)
        elif isinstance(data.get("arguments"), dict):
            call = calls.setdefault(event.call, PastCall(event, refused=event.call in refused))
            if event.action == Action.REQUEST_RAISED:
                call.card = call.card or data
    return (
        call
        for call in calls.values()
        if any(condition_for(s, call.event.agent, call.event.tool) is not None for s in specs)
    )


def _starter(thread: str) -> str:
    """Empty for an outside agent's call, which has no thread and is its program's own."""
    if not thread:
        return ""
    events = AuditEvent.objects.filter(action_in(THREAD_BEGINNINGS), thread=thread).order_by("seq")
    return events.values_list("actor_name", flat=True).first() or ""


def _context(thread: str) -> dict[str, Any] | None:
    """Masked. None if the thread has been pruned, and its context with it."""
    if not thread:
        return {}
    found = Thread.objects.only("context", "secret_values").filter(public_id=thread).first()
    return found.mask(found.context) if found else None


def _may_cover(specs: list[Spec], column: str) -> Q:
    """Narrows the search by what stands before any wildcard."""
    found = Q()
    for spec in specs:
        # A rule that is read as it was meant may cover names that are spelt otherwise.
        for name in names_in("" if spec.read_as_meant else getattr(spec, column)) or [""]:
            found |= Q(**{f"{column}__startswith": re.split(r"[*?\[]", name)[0]})
    return found


def _reads_a_secret(outline: Outline, arguments: dict[str, Any]) -> bool:
    read = arguments if outline.reads_any_argument else [*map(arguments.get, outline.arguments)]
    return MASK in codec.as_text(read)


def _as_proposed(call: PastCall, tool: KnownTool | None) -> tuple[Proposal, Policy]:
    """The call as the gate would see it, with the grant that it had, and with no rules yet."""
    event = call.event
    told = {**(call.card or {}), **event.data}
    details = told["details"] if isinstance(told.get("details"), dict) else {}
    cwd = told.get("cwd") or details.get("cwd")
    asks, read_only = event.actor_kind != "tool", told.get("read_only", False)
    if event.thread:
        place = (tool.place if tool else None) or workspace()
        tool = tool or KnownTool(event.tool, None, told.get("risk", "medium"), read_only, asks)
        effects = effects_of(tool.roles, call.arguments, place)
        risk, keys = risk_of(effects, at_least=tool.risk), CallKeys((), {})
        proposal = Proposal(
            event.tool, call.arguments, risk, tool.read_only, tool.asks, effects, keys
        )
    else:  # an outside agent, which may share a name with one of ours
        place = Place(cwd if isinstance(cwd, str) else "", project=told.get("project", ""))
        proposal = outside_proposal(
            event.tool, call.arguments, place, read_only=read_only, asks=asks
        )
    grants = (Grant(event.actor, keys=frozenset()),) if event.actor_kind == "grant" else ()
    return proposal, Policy(event.agent, event.team, place, grants=grants)


def _in_words(verdict: Verdict) -> tuple[str, str]:
    """The verdict and its reason. Two verdicts count as different if they read differently."""
    if not isinstance(verdict, Ask):
        return ("deny", verdict.reason) if isinstance(verdict, Deny) else ("allow", "")
    terms = verdict.ruling.terms if verdict.ruling else Terms()
    routing = verdict.ruling.routing if verdict.ruling else Routing()
    escalation = routing.escalate_after and write_duration(int(routing.escalate_after))
    needs = [
        f"{terms.approvals} approvers" if terms.approvals > 1 else "",
        terms.role and f"{terms.role} role",
        "a reason" if terms.needs_reason else "",
        f"within {write_duration(int(terms.deadline))}" if terms.deadline else "",
        f"for {' and '.join(routing.assign)}" if routing.assign else "",
        f"{routing.priority} priority" if routing.priority != "normal" else "",
        f"escalating after {escalation}" if escalation else "",
        routing.risk and f"{routing.risk} risk",
    ]
    listed = ", ".join(filter(None, needs))
    return f"ask ({listed})" if listed else "ask", verdict.note
