"""Which events are verdicts. The Outcome filter, Insights and the dry run all ask here.

A call can leave several events for one decision: a person allows it, it starts in their name, and
it starts again on a retry. Only the first is a verdict, and the others are its echoes.
"""

from collections.abc import Collection

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Value, When
from django.db.models.lookups import Exact

from reviewhub.audit.models import LAST_SEQ, AuditEvent
from reviewhub.runtime.basics.audit_actions import ALLOWED, VERDICTS, Action

# A card's detail opens with its kind and source. Further on, an agent's arguments could match.
_CONFIRM = Q(detail__startswith='{"kind":"approval","source":"confirm"')
_VOTE = Q(action=Action.REQUEST_VOTED)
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
        # The action is tested first. An event with no call would search all others that have none.
        yes = Q(action__in=(Action.CALL_ALLOWED, Action.CALL_STARTED))
        events = events.exclude(yes & _FROM_A_REQUEST | (yes | _VOTE) & _set_aside(as_of))
    if "denied" in outcomes:
        echo = ~Q(thread="") & (_FROM_A_REQUEST | _PASSED_ON)
        events = events.exclude(echo, action=Action.CALL_DENIED)
    return events


def _set_aside(as_of: int) -> Q:
    """Whether the outer query's yes is no verdict, going by the other events of its call.

    Another of them may hold the verdict. A vote is one only once its request has been allowed.
    With several subqueries, PostgreSQL would expect a costly query and spend time compiling it.
    """
    card, denial = Q(action=Action.REQUEST_RAISED), Q(action=Action.CALL_DENIED)
    # An erased card might have been a confirm, so it is taken for one.
    confirm = card & (_CONFIRM | Q(detail=None))
    barred_when_consumed = _yes_has("action", Action.CALL_ALLOWED) & denial
    # The tool declared that it need not ask, and then asked a question or denied itself.
    retracted = _yes_has("actor_kind", "tool") & (card & _QUESTION | denial & Q(actor_kind="tool"))
    earlier = Q(seq__lt=OuterRef("seq"), action__in=ALLOWED)
    later = Q(confirm | barred_when_consumed | retracted, seq__gt=OuterRef("seq"), seq__lte=as_of)
    vote = _yes_has("action", Action.REQUEST_VOTED)
    carried = Q(action=Action.REQUEST_ALLOWED, subject=OuterRef("subject"))
    # No index can serve a CASE, so the database must use that of calls, and reads only a few rows.
    decides = Case(When(vote & carried | ~vote & (earlier | later), then=True), default=False)
    found = Exists(AuditEvent.objects.filter(decides, call=OuterRef("call")))
    return Q(Exact(found, Case(When(_VOTE, then=False), default=True)))


def _yes_has(column: str, value: str) -> Q:
    return Q(Exact(Value(value), OuterRef(column)))
