"""Which events are verdicts. The Outcome filter, Insights and the dry run all ask here.

A call can leave several events for one decision: a person allows it, it starts in their name, and
it starts again on a retry. Only the first is a verdict, and the others are its echoes.
"""

from collections.abc import Collection

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.lookups import In

from reviewhub.audit.models import LAST_SEQ, AuditEvent, Unindexed
from reviewhub.runtime.basics.audit_actions import ALLOWED, VERDICTS, Action

# A card's detail opens with its kind and source. Further on, an agent's arguments could match.
_CONFIRM = Q(detail__startswith='{"kind":"approval","source":"confirm"')
_QUESTION = Q(detail__startswith='{"kind":"question"')
# People, and in a thread the clock, decide requests. The request's own event is their verdict.
_FROM_A_REQUEST = Q(actor_kind="person") | (Q(actor_kind="clock") & ~Q(thread=""))
# The gate records the arguments that it denies. A denial without them came out of the tool's body,
# which was passing on another call's denial unless the tool itself is the author.
_PASSED_ON = Q(detail__isnull=False) & ~Q(detail__contains='"arguments":')
_PASSED_ON &= ~Q(actor_kind="tool", actor_id=F("tool"))


def among(
    events: QuerySet[AuditEvent], outcomes: Collection[str] = VERDICTS, as_of: int = LAST_SEQ
) -> QuerySet[AuditEvent]:
    """`events` without the echoes, and without any yes that an event up to `as_of` replaces.

    Events of other actions are kept. Naming the `outcomes` that you need saves the other checks.
    """
    if "allowed" in outcomes:
        echo = _FROM_A_REQUEST | _same_call(ALLOWED, Q(seq__lt=OuterRef("seq")))
        events = events.exclude((Q(action=Action.CALL_STARTED) & echo) | _replaced(as_of))
    if "denied" in outcomes:
        echo = ~Q(thread="") & (_FROM_A_REQUEST | _PASSED_ON)
        events = events.exclude(echo, action=Action.CALL_DENIED)
    return events


def _replaced(as_of: int) -> Q:
    """A yes that no person gave, on a call whose real verdict came afterwards."""
    later = Q(seq__gt=OuterRef("seq"), seq__lte=as_of)
    raised, denied = [Action.REQUEST_RAISED], [Action.CALL_DENIED]
    # An erased card might have been a confirm, so it is taken for one.
    confirms = _same_call(raised, later & (_CONFIRM | Q(detail=None)))
    # The tool declared that it need not ask, and then asked a question or denied itself.
    asks_or_refuses = _same_call([*raised, *denied], later & (_QUESTION | Q(actor_kind="tool")))
    return (Q(action=Action.CALL_ALLOWED) & _same_call(denied, later)) | (
        Q(action=Action.CALL_STARTED) & (confirms | (Q(actor_kind="tool") & asks_or_refuses))
    )


def _same_call(actions: Collection[Action], condition: Q) -> Q:
    """Whether the call has such an event. It is found by the index of calls, and no other."""
    has_action = In(Unindexed("action"), actions)
    return Q(Exists(AuditEvent.objects.filter(has_action, condition, call=OuterRef("call"))))
