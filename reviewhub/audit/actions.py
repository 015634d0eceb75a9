"""What can be done to the trail. `accounts.auditing` checks a person's right to it."""

from collections.abc import Callable

from reviewhub.audit import chain, integrity, kept_facts, search, trail
from reviewhub.audit.models import AuditEvent
from reviewhub.refusals import Conflict, Invalid, NotFound
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.audit_actions import Action


@trail.action()
def erase_detail(actor: Actor, seq: int, reason: str, hide: Callable[[str], str] = str) -> None:
    """Remove an event's detail, and its salt so that the digest cannot confirm a guess.

    `hide` takes a text that is being erased out of the names that the erasure's event repeats.
    """
    if not reason.strip():
        raise Invalid("Give a reason for the erasure. It stays in the trail.")
    event = AuditEvent.objects.filter(seq=seq).first()
    if event is None:
        raise NotFound(f"There is no event {seq}.")
    if not AuditEvent.objects.filter(seq=seq, detail__isnull=False).update(detail=None, salt=None):
        raise Conflict(f"The detail of event {seq} is already erased.")
    search.INDEX.mark_stale(seq)
    kept = kept_facts.to_keep(event)
    trail.record(
        actor,
        chain.ERASURE,
        team=event.team,
        subject=chain.subject_of(seq),
        thread=hide(event.thread),
        call=event.call,
        agent=hide(event.agent),
        tool=hide(event.tool),
        detail={"reason": reason.strip(), **({"kept": kept} if kept else {})},
    )


@trail.action()
def start_full_check(actor: Actor, teams: list[str]) -> None:
    """Have every event verified again. `teams` are those in whose trail it is recorded."""
    integrity.restart()
    for team in teams:
        trail.record(actor, Action.AUDIT_CHECK_STARTED, team=team)
