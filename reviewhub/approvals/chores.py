from django.utils import timezone

from reviewhub.approvals.actions import chase_request, expire_request
from reviewhub.approvals.models import ApprovalRequest, RequestStatus
from reviewhub.core.chores import chore

_BATCH = 200


@chore(every=0.5)
def keep_deadlines() -> None:
    """Remind, escalate and expire. Each action looks again under the request's lock."""
    now = timezone.now()
    pending = ApprovalRequest.objects.filter(status=RequestStatus.PENDING).only("thread")
    for request in pending.filter(expires_at__lte=now).order_by("expires_at")[:_BATCH]:
        expire_request(request)
    for request in pending.filter(chase_at__lte=now).order_by("chase_at")[:_BATCH]:
        chase_request(request)
