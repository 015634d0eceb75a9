"""Reads a call's events, in order, into its one row. Makes no query."""

from collections.abc import Callable, Iterable

from reviewhub.audit.models import AuditEvent, CallRecord
from reviewhub.runtime.basics.audit_actions import OF_CALLS, Action
from reviewhub.runtime.gate.cards import RISKS

# From a grant's id to the event of the decision that gave it.
GrantOrigin = Callable[[str], AuditEvent | None]

OUTCOMES = ("waiting", "denied", "expired", "cancelled", "allowed", "returned", "failed", "unknown")
CHANNELS = ("web", "api", "slack", "terminal")

THREAD_BEGINNINGS = (Action.THREAD_STARTED, Action.THREAD_FORKED)
# Whoever does one of these to a thread counts as a starter of it.
STARTERS_ACTIONS = (
    *THREAD_BEGINNINGS,
    *(Action.THREAD_CONTINUED, Action.THREAD_EDITED, Action.THREAD_SIGNALLED),
)

_ENDED_REQUESTS: dict[str, str] = {
    Action.REQUEST_ALLOWED: "allowed",
    Action.REQUEST_ANSWERED: "allowed",
    Action.REQUEST_DENIED: "denied",
    Action.REQUEST_EXPIRED: "expired",
    Action.REQUEST_CANCELLED: "cancelled",
}
_RESULTS: dict[str, str] = {
    Action.CALL_FINISHED: "returned",
    Action.CALL_REUSED: "returned",
    Action.CALL_UNGATED: "returned",
    Action.CALL_FAILED: "failed",
    Action.CALL_UNKNOWN: "unknown",
}
# The cards that come before a tool starts. A node's own approval is followed by no event.
_BEFORE_A_START = ("gate", "repeat")


def summarise(
    events: list[AuditEvent],
    of_thread: Iterable[AuditEvent],
    grant_origin: GrantOrigin,
) -> CallRecord | None:
    """None for a question or a breakpoint, which has a story too but is no call."""
    first = events[0]
    about_thread = list(of_thread)
    began = [e for e in about_thread if e.action in THREAD_BEGINNINGS and e.seq < first.seq]
    # A thread's id is free again once the thread has been pruned.
    about_thread = [e for e in about_thread if not began or e.seq >= began[-1].seq]
    reading = _Reading(first, grant_origin)
    for event in sorted([*events, *about_thread], key=lambda event: event.seq):
        reading.take(event)
    return reading.row if reading.is_call else None


class _Reading:
    def __init__(self, first: AuditEvent, grant_origin: GrantOrigin) -> None:
        about = {name: getattr(first, name) for name in ("call", "at", "team", "thread", "agent")}
        self.row = CallRecord(seq=first.seq, tool=first.tool, outcome="", **about)
        if not first.thread:  # an outside agent is named after its program
            self.row.requester = first.agent
        self.is_call = False
        self._grant_origin = grant_origin
        self._starters: set[str] = set()
        self._votes: list[AuditEvent] = []
        self._has_started = False
        self._if_cancelled = ""  # what its outcome would be if its thread were cancelled now

    def take(self, event: AuditEvent) -> None:
        if not event.call:
            self._take_from_thread(event)
            return
        self.is_call |= event.action in OF_CALLS or event.data.get("kind") == "approval"
        self._raise_risk(event)
        if event.action == Action.REQUEST_RAISED:
            self._take_card(event)
        elif event.action == Action.REQUEST_VOTED:
            self._votes.append(event)
        elif event.action in _ENDED_REQUESTS:
            self._take_decision(event)
        elif event.action in OF_CALLS:
            self._take_from_call(event)

    def _take_from_thread(self, event: AuditEvent) -> None:
        row = self.row
        if event.action in THREAD_BEGINNINGS:
            if event.seq < row.seq:
                row.requester = event.actor_name
                row.on_behalf_of = str(event.data.get("on_behalf_of", ""))
                self._starters |= {row.requester, row.on_behalf_of}
        elif event.action in STARTERS_ACTIONS:
            self._starters.add(event.actor_name)
        elif row.outcome == "allowed" and self._if_cancelled:  # the thread was cancelled
            row.outcome = self._if_cancelled

    def _take_card(self, event: AuditEvent) -> None:
        self._votes = []
        if isinstance(rule := event.data.get("rule"), list):
            self.row.rule = str(rule[-1])
        if event.data.get("kind") != "unknown_outcome":
            self._move_to("waiting")
        if event.data.get("kind") == "approval" and self.row.outcome == "waiting":
            self.row.author_kind = self.row.author_id = self.row.author_name = ""

    def _take_decision(self, event: AuditEvent) -> None:
        kind, outcome = event.data.get("kind"), _ENDED_REQUESTS[event.action]
        if kind != "question" or outcome != "allowed":
            self._name_author(event)
        if kind != "question" and event.actor_kind == "person" and outcome != "cancelled":
            # A vote lapses if its giver loses the right to it, so the event lists those that held.
            held = event.data.get("approvers") or [vote.actor_name for vote in self._votes]
            # Erasure removes `approvers`, and leaves the lapsed votes' event numbers instead.
            lapsed = event.data.get("lapsed_votes", ())
            votes = [v for v in self._votes if v.actor_name in held and v.seq not in lapsed]
            for vote in [*votes, event] if outcome == "allowed" else [event]:
                self._add_decider(vote, said_yes=outcome == "allowed")
            self.row.channel = str(event.data.get("channel", ""))
        if kind == "unknown_outcome":
            self._if_cancelled = "unknown"
        elif self._has_started or event.data.get("source") in _BEFORE_A_START:
            self._if_cancelled = "cancelled"
        if kind != "unknown_outcome":
            self._move_to(outcome)
        elif event.action == Action.REQUEST_ANSWERED:  # a person gave its result
            self._move_to("returned")
        elif outcome == "allowed":
            self._move_to(outcome)

    def _take_from_call(self, event: AuditEvent) -> None:
        row, action = self.row, event.action
        if action in (Action.CALL_ALLOWED, Action.CALL_STARTED):
            self._has_started = True
            # Version 0.1 recorded neither a start's risk nor how a read ended, so the lack of an
            # ending says nothing there.
            self._if_cancelled = "unknown" if "risk" in event.data else ""
            # After a person's yes to a tool's own card, the tool's declaration lets it go on.
            if not (row.decided_by and event.actor_kind == "tool"):
                self._name_author(event)
            self._move_to("allowed")
        elif action == Action.CALL_DENIED:
            if row.outcome not in ("returned", "expired"):
                self._name_author(event)
                row.outcome = "expired" if event.actor_kind == "clock" else "denied"
        elif action == Action.CALL_LATE:
            failed = "error" in event.data or event.data.get("failed")
            self._move_to("failed" if failed else "returned")
        elif action in _RESULTS:
            if not row.author_kind or event.data.get("ran") is False:
                self._name_author(event)
            row.reused = action == Action.CALL_REUSED
            self._move_to(_RESULTS[action])

    def _move_to(self, outcome: str) -> None:
        """A call that has returned has had its effect, whatever a hook does with the result."""
        if self.row.outcome != "returned":
            self.row.outcome = outcome

    def _name_author(self, event: AuditEvent) -> None:
        row = self.row
        row.author_kind, row.author_id = event.actor_kind, event.actor_id
        row.author_name = event.actor_name
        if event.actor_kind == "rule":
            row.rule = event.actor_name
        elif event.actor_kind == "grant" and (origin := self._grant_origin(event.actor_id)):
            self._add_decider(origin, said_yes=True)
            if not row.risk:  # in version 0.1 it was that of the call that the grant was given on
                self._raise_risk(origin)

    def _add_decider(self, vote: AuditEvent, *, said_yes: bool) -> None:
        row, name = self.row, vote.actor_name
        if name not in row.deciders:
            row.decided_by = f"{row.decided_by or ' '}{name} "
        if said_yes and (vote.data.get("self_approved") or name in self._starters):
            row.self_approved = True

    def _raise_risk(self, event: AuditEvent) -> None:
        risks = (self.row.risk, event.data.get("risk"))
        self.row.risk = next((risk for risk in reversed(RISKS) if risk in risks), "")
