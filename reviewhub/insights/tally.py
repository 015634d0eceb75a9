"""What each event of the trail adds to the figures."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from reviewhub.audit.models import AuditEvent
from reviewhub.insights import waits
from reviewhub.runtime.basics.audit_actions import OUTCOME_OF, VERDICTS, Action
from reviewhub.runtime.gate.cards import ASK_STARTER

SEPARATOR = "\t"  # the trail's fields hold no control characters
TOKENS = ("input", "output", "cache_read", "cache_write")
# Besides tokens: how many of them have a known price, and that price.
PRICED, MICRODOLLARS = "priced", "microdollars"
AUTOMATIC = ("grant", "rule", "hook", "clock", "system")
QUICK_SECONDS = 5

# A request that needs several approvers counts once, when the last of them settles it.
COUNTED = {action for group in VERDICTS.values() for action in group} - {Action.REQUEST_VOTED}

_VOTES = {
    "allow_once": "allowed",
    "allow_session": "allowed",
    "deny": "denied",
    "answer": "answered",
}


def is_counted(event: AuditEvent) -> bool:
    """A question for a thread's starter is no work for reviewers."""
    return bool(event.team and event.agent) and event.data.get("source") != ASK_STARTER


@dataclass
class Counts:
    """The figures of one period.

    `series` counts "raised", verdicts by their author's kind, tokens by kind, their cost, and
    waits by the number of their bucket. The keys of `breakdown` join an agent, a tool and a
    measure, or a reviewer and a measure. Besides outcomes, tokens and cost, the measures are:

    - judged: a person's votes on approvals
    - waved: those that allowed the call without an edit
    - quick: those of the waved that came within seconds of the card or their previous vote

    These names are stored in the rollups, so they cannot change. Older rollups hold others too.
    """

    series: Counter[str] = field(default_factory=Counter)
    breakdown: Counter[str] = field(default_factory=Counter)

    def add_event(self, event: AuditEvent, last_votes: dict[str, float]) -> None:
        """Count everything about an event except its verdict."""
        if event.action == Action.REQUEST_RAISED:
            self.series["raised"] += 1
        if event.action in COUNTED and isinstance(waited := event.data.get("waited"), int | float):
            self.series[str(waits.bucket(waited))] += 1
        if event.actor_kind == "person" and event.data.get("decision") in _VOTES:
            self._vote(event, last_votes)

    def add_verdict(self, event: AuditEvent, amount: int = 1) -> None:
        self.series[event.actor_kind] += amount
        key = (event.agent, event.tool, OUTCOME_OF[event.action])
        self.breakdown[SEPARATOR.join(key)] += amount

    def add_tokens(self, agent: str, tokens: Mapping[str, int]) -> None:
        self.series.update(tokens)
        for kind, amount in tokens.items():
            self.breakdown[SEPARATOR.join((agent, "", kind))] += amount

    def _vote(self, event: AuditEvent, last_votes: dict[str, float]) -> None:
        data, who, now = event.data, event.actor_name, event.at.timestamp()
        outcome = _VOTES[data["decision"]]
        self._add(who, outcome)
        # Someone clearing a backlog has had only the time since their last click for this card.
        reading = min(data.get("waited", 0), now - last_votes.get(event.actor_id, 0))
        last_votes[event.actor_id] = now
        if data.get("kind") != "approval":
            return
        self._add(who, "judged")
        if outcome != "allowed" or "arguments" in data:
            return
        self._add(who, "waved")
        if reading < QUICK_SECONDS:
            self._add(who, "quick")

    def _add(self, *key: str) -> None:
        self.breakdown[SEPARATOR.join(key)] += 1
