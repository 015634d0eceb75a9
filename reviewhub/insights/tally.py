"""What each event of the trail adds to the figures."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from reviewhub.audit.models import AuditEvent
from reviewhub.insights import waits
from reviewhub.runtime.basics.audit_actions import Action

SEPARATOR = "\t"  # the trail's fields hold no control characters
TOKENS = ("input", "output", "cache_read", "cache_write")
AUTOMATIC = ("grant", "rule", "hook", "clock", "system")
QUICK_SECONDS = 5

_SETTLING = (
    Action.REQUEST_ALLOWED,
    Action.REQUEST_DENIED,
    Action.REQUEST_ANSWERED,
    Action.REQUEST_EXPIRED,
)
_VOTES = {
    "allow_once": "allowed",
    "allow_session": "allowed",
    "deny": "denied",
    "answer": "answered",
}


@dataclass
class Counts:
    """The figures of one period.

    `series` counts "raised", verdicts by their author's kind, tokens by kind, and waits by the
    number of their bucket. The keys of `breakdown` join an agent, a tool and a measure, or a
    reviewer and a measure. Besides outcomes and tokens, the measures are:

    - judged: a person's votes on approvals
    - waved: those that allowed the call as it came
    - quick: those of the waved that came within seconds of the card or their previous vote
    - held: whatever speaks against an allow rule, such as a denial, an edit or an ask rule
    """

    series: Counter[str] = field(default_factory=Counter)
    breakdown: Counter[str] = field(default_factory=Counter)

    def add_event(self, event: AuditEvent, last_votes: dict[str, float]) -> None:
        noun, _, verb = event.action.partition(".")
        if event.action == Action.REQUEST_RAISED:
            self.series["raised"] += 1
            if event.data.get("rule"):
                self._add(event.agent, event.tool, "held")
        elif event.action in _SETTLING:
            self._verdict(event, verb)
            if isinstance(waited := event.data.get("waited"), int | float):
                self.series[str(waits.bucket(waited))] += 1
        elif event.action == Action.CALL_STARTED and _is_first_verdict(event):
            self._verdict(event, "allowed")
        elif event.action == Action.CALL_DENIED and _is_first_verdict(event):
            self._verdict(event, "denied")
        if noun == "request" and event.actor_kind == "person" and event.data.get("decision"):
            self._vote(event, last_votes)

    def add_tokens(self, agent: str, tokens: Mapping[str, int]) -> None:
        self.series.update(tokens)
        for kind, amount in tokens.items():
            self.breakdown[SEPARATOR.join((agent, "", kind))] += amount

    def _verdict(self, event: AuditEvent, outcome: str) -> None:
        self.series[event.actor_kind] += 1
        self._add(event.agent, event.tool, outcome)
        if outcome == "denied":
            self._add(event.agent, event.tool, "held")

    def _vote(self, event: AuditEvent, last_votes: dict[str, float]) -> None:
        data, who, now = event.data, event.actor_name, event.at.timestamp()
        outcome = _VOTES.get(data["decision"])
        if outcome is None:
            return
        self._add(who, outcome)
        # Someone clearing a backlog has had only the time since their last click for this card.
        reading = min(data.get("waited", 0), now - last_votes.get(event.actor_id, 0))
        last_votes[event.actor_id] = now
        if data.get("kind") != "approval":
            return
        self._add(who, "judged")
        if outcome != "allowed" or "arguments" in data:
            self._add(event.agent, event.tool, "held")
            return
        self._add(who, "waved")
        if reading < QUICK_SECONDS:
            self._add(who, "quick")
        # A confirm or a repeated call asks whatever the rules say.
        if data.get("source") == "gate":
            self._add(event.agent, event.tool, "waved")
            if data.get("risk") == "high":
                self._add(event.agent, event.tool, "high_risk")

    def _add(self, *key: str) -> None:
        self.breakdown[SEPARATOR.join(key)] += 1


def _is_first_verdict(event: AuditEvent) -> bool:
    """Not a retry, and not the echo of a request that has been counted already."""
    data = event.data
    return "arguments" in data and "request" not in data and data.get("attempt", 1) == 1
