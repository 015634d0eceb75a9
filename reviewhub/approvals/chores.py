from django.db.models.functions import Now
from django.utils import timezone

from reviewhub.approvals.actions import chase_request, expire_request
from reviewhub.approvals.models import ApprovalRequest, RequestStatus
from reviewhub.core.chores import chore

_BATCH = 200
_PENDING = ApprovalRequest.objects.filter(status=RequestStatus.PENDING).only("thread")


@chore(
    every=0.5,
    if_any=[_PENDING.filter(expires_at__lte=Now()), _PENDING.filter(chase_at__lte=Now())],
)
def keep_deadlines() -> None:
    """Remind, escalate and expire. Each action looks again under the request's lock."""
    now = timezone.now()
    for request in _PENDING.filter(expires_at__lte=now).order_by("expires_at")[:_BATCH]:
        expire_request(request)
    for request in _PENDING.filter(chase_at__lte=now).order_by("chase_at")[:_BATCH]:
        chase_request(request)
