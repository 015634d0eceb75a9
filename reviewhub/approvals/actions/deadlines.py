"""What the clock does as a deadline draws near."""

from django.utils import timezone

from reviewhub.approvals.actions.requests import locked, summary
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.approvals.models.requests import CHASES
from reviewhub.audit import trail
from reviewhub.runtime.basics.actors import CLOCK


@trail.action()
def chase_request(request: ApprovalRequest) -> None:
    """Remind, then escalate, as each falls due. The request's lock makes each happen once."""
    request = locked(request)
    if not request.pending or request.overdue:
        return
    while request.chase_at and request.chase_at <= timezone.now():
        action, _ = CHASES[request.chased]
        detail = {**summary(request), "expires_at": request.expires_at}
        trail.record(CLOCK, action, **request.about, detail=detail)
        request.chased += 1
        request.plan_chase()
    request.save(update_fields=["chased", "chase_at"])
