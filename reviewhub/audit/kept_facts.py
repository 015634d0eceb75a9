"""What an erasure keeps of a detail: flags, numbers and fixed words, never anyone's text.

Without them, erasing could hide that a call was high-risk or self-approved.
"""

from collections.abc import Iterable
from typing import Any

from reviewhub.audit import chain
from reviewhub.audit.models import AuditEvent, action_in
from reviewhub.core.db import value_list
from reviewhub.runtime.basics.audit_actions import Action

_OF_A_CALL = ("kind", "source", "risk", "channel", "self_approved", "ran")
_OF_A_RULE = ("effect", "enabled", "version")


def to_keep(event: AuditEvent) -> dict[str, Any]:
    names: tuple[str, ...] = ()
    if event.action == chain.ERASURE:  # its reason is being erased in turn
        names = ("kept",)
    elif event.action.startswith("rule."):
        names = _OF_A_RULE
    elif event.call:
        names = _OF_A_CALL
    facts = {name: event.data[name] for name in names if name in event.data}
    if event.action == Action.CALL_LATE:
        facts["failed"] = "error" in event.data
    if event.call and (lapsed := _lapsed_votes(event)):
        facts["lapsed_votes"] = lapsed
    return facts


def _lapsed_votes(decision: AuditEvent) -> list[int]:
    """The votes that did not count, by their events' numbers: a name may be what is erased."""
    if not (approvers := decision.data.get("approvers")):
        return []
    votes = AuditEvent.objects.filter(action_in([Action.REQUEST_VOTED]), call=decision.call)
    return sorted(vote.seq for vote in votes.only("actor_name") if vote.actor_name not in approvers)


def in_order(events: Iterable[AuditEvent]) -> list[AuditEvent]:
    """Sorted, and with the kept facts as the `data` of those that are erased."""
    found = sorted(events, key=lambda event: event.seq)
    if erased := {chain.subject_of(event.seq): event for event in found if event.erased}:
        subjects = value_list(erased, "text")
        erasures = AuditEvent.objects.filter(action=chain.ERASURE, subject__in=subjects)
        for erasure in in_order(erasures):
            erased[erasure.subject].data = erasure.data.get("kept", {})
    return found
