"""The switch that holds every call with effects."""

from difflib import get_close_matches

from django.db import IntegrityError, transaction

from reviewhub.accounts.models import Team, User
from reviewhub.approvals import known_tools
from reviewhub.approvals.access import require_admin_of
from reviewhub.approvals.models import Halt
from reviewhub.audit import trail
from reviewhub.audit.models import AuditEvent
from reviewhub.refusals import Conflict, Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.threads.models import Thread
from reviewhub.threads.waking import wake


@trail.action()
def halt(user: User, team: Team | None, agent: str = "", reason: str = "") -> Halt:
    """With no team it holds for the whole hub, and with no agent for all of them."""
    require_admin_of(user, team)
    agent, reason = codec.column_text(agent).strip(), codec.column_text(reason).strip()
    if len(agent) > 128 or len(reason) > 500:
        raise Invalid("An agent's name may have 128 characters, and the reason 500.")
    if agent:
        _refuse_a_typo(agent)
    row = Halt(team=team, agent=agent, reason=reason, set_by=user)
    try:
        with transaction.atomic():
            row.save()
    except IntegrityError:
        raise Conflict(f"There is already a halt on {row}.") from None
    trail.record(user.actor, Action.HALT_SET, **row.about, detail={"reason": reason})
    return row


def _refuse_a_typo(agent: str) -> None:
    """A misspelt halt would hold nothing. An outside agent is known by the trail it has left."""
    known = known_tools.take().agents
    close = [] if agent in known else get_close_matches(agent.lower(), known, n=1, cutoff=0.75)
    if close and not AuditEvent.objects.filter(agent=agent).exists():
        raise Invalid(f"There is no agent {agent!r}. Did you mean {close[0]!r}?")


@trail.action()
def lift_halt(user: User, halt: Halt) -> None:
    require_admin_of(user, halt.team)
    if not Halt.objects.filter(pk=halt.pk).delete()[0]:
        raise Conflict("This halt has already been lifted.")
    trail.record(user.actor, Action.HALT_LIFTED, **halt.about, detail={"reason": halt.reason})
    # Held threads wait on a timer. Waking one that waits for another reason does no harm.
    held = Thread.objects.filter(wake_at__isnull=False)
    held = held.filter(team=halt.team) if halt.team else held
    held = held.filter(agent=halt.agent) if halt.agent else held
    for pk in held.order_by("pk").values_list("pk", flat=True):
        wake(pk)
