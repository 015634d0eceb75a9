"""The one change that the trail allows. `accounts.auditing` checks a person's right to it."""

from reviewhub.audit import chain, trail
from reviewhub.audit.models import AuditEvent
from reviewhub.refusals import Conflict, Invalid, NotFound
from reviewhub.runtime.basics.actors import Actor


@trail.action()
def erase_detail(actor: Actor, seq: int, reason: str) -> None:
    """Remove an event's detail, and its salt so that the digest cannot confirm a guess."""
    if not reason.strip():
        raise Invalid("Give a reason for the erasure. It stays in the trail.")
    event = AuditEvent.objects.filter(seq=seq).first()
    if event is None:
        raise NotFound(f"There is no event {seq}.")
    if not AuditEvent.objects.filter(seq=seq, detail__isnull=False).update(detail=None, salt=None):
        raise Conflict(f"The detail of event {seq} is already erased.")
    trail.record(
        actor,
        chain.ERASURE,
        team=event.team,
        subject=chain.subject_of(seq),
        thread=event.thread,
        call=event.call,
        agent=event.agent,
        tool=event.tool,
        detail={"reason": reason.strip()},
    )
