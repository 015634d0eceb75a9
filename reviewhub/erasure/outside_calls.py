"""Emptying outside agents' calls.

The row itself stays until it is nine days old. Without it, an agent that sent the same call again
could be given a second approval for it.
"""

from collections.abc import Sequence
from functools import partial

from reviewhub.approvals.models import ApprovalRequest, RequestStatus
from reviewhub.audit import trail
from reviewhub.erasure.plan import ErasureRequest, Plan
from reviewhub.integrations.outside.actions import withdraw
from reviewhub.integrations.outside.models import OutsideCall
from reviewhub.runtime.basics.audit_actions import Action

_ERASED = "An admin erased this call."


def find(erasure: ErasureRequest, calls: set[str], plan: Plan) -> None:
    teams = {}
    for call in calls:
        rows = OutsideCall.objects.filter(public_id=call).values_list("team__slug")
        cards = ApprovalRequest.objects.filter(public_id=call).values_list("team__slug")
        (teams[call],) = rows.first() or cards.first() or ("",)
    plan.add("Calls of outside agents", teams, partial(_erase, erasure))


def _erase(erasure: ErasureRequest, calls: Sequence[str]) -> None:
    rows = OutsideCall.objects.filter(public_id__in=calls).order_by("pk")
    for call in rows.pending():
        withdraw(erasure.actor, call, _ERASED)
    with trail.action():
        for call in rows.select_for_update(no_key=True, of=["self"]).select_related("team"):
            _empty(erasure, call)
        ApprovalRequest.objects.filter(thread=None, story__in=calls).delete()


def _empty(erasure: ErasureRequest, call: OutsideCall) -> None:
    call.tool, call.session, call.project = map(
        erasure.hide, (call.tool, call.session, call.project)
    )
    if call.allowed and not (call.started_at or call.barred):
        call.status = RequestStatus.CANCELLED
        trail.record(erasure.actor, Action.CALL_DENIED, **call.about, detail={"reason": _ERASED})
    call.barred = call.reason = _ERASED
    call.arguments, call.details, call.agent_reason, call.note_to_agent = {}, {}, "", ""
    call.submission = call.submission and '{"erased":true}'
    call.outcome = call.outcome and {**call.outcome, "result": None}
    call.save()
