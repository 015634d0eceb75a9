"""The switch that holds every call with effects."""

from django.db import IntegrityError, transaction

from reviewhub.accounts.models import Team, User
from reviewhub.approvals.access import require_admin_of
from reviewhub.approvals.models import Halt
from reviewhub.audit import trail
from reviewhub.refusals import Conflict, Invalid
from reviewhub.runtime import codec
from reviewhub.threads.models import Thread
from reviewhub.threads.waking import wake


@trail.action()
def halt(user: User, team: Team | None, agent: str = "", reason: str = "") -> Halt:
    """With no team it holds for the whole hub, and with no agent for all of them."""
    require_admin_of(user, team)
    agent, reason = codec.column_text(agent).strip(), codec.column_text(reason).strip()
    if len(agent) > 128 or len(reason) > 500:
        raise Invalid("An agent's name may have 128 characters, and the reason 500.")
    row = Halt(team=team, agent=agent, reason=reason, set_by=user)
    try:
        with transaction.atomic():
            row.save()
    except IntegrityError:
        raise Conflict(f"There is already a halt on {row}.") from None
    trail.record(user.actor, "halt.set", **row.about, detail={"reason": reason})
    return row


@trail.action()
def lift_halt(user: User, halt: Halt) -> None:
    require_admin_of(user, halt.team)
    if not Halt.objects.filter(pk=halt.pk).delete()[0]:
        raise Conflict("This halt has already been lifted.")
    trail.record(user.actor, "halt.lifted", **halt.about, detail={"reason": halt.reason})
    # A held thread sleeps on a timer. One that sleeps for another reason only parks again.
    held = Thread.objects.filter(wake_at__isnull=False)
    held = held.filter(team=halt.team) if halt.team else held
    held = held.filter(agent=halt.agent) if halt.agent else held
    for pk in held.order_by("pk").values_list("pk", flat=True):
        wake(pk)
