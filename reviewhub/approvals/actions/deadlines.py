"""What the clock does about a request that is left waiting."""

from django.utils import timezone

from reviewhub.approvals.actions.requests import locked, summary
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.audit import trail
from reviewhub.runtime.basics.actors import CLOCK
from reviewhub.runtime.basics.audit_actions import Action


@trail.action()
def chase_request(request: ApprovalRequest) -> None:
    """Remind, then escalate, as each falls due. The request's lock makes each happen once."""
    request = locked(request)
    if not request.pending or request.overdue:
        return
    while request.chase_at and request.chase_at <= timezone.now():
        if due := request.next_chase():
            _, action = due
            detail = {**summary(request), "expires_at": request.expires_at}
            trail.record(CLOCK, action, **request.about, detail=detail)
            if action == Action.REQUEST_ESCALATED:
                request.escalated_at = timezone.now()
            if due != (request.escalate_at, Action.REQUEST_ESCALATED):
                request.chased += 1
        request.plan_chase()
    request.save(update_fields=["chased", "chase_at", "escalated_at"])
