from datetime import timedelta

from django.utils import timezone

from reviewhub.core.chores import chore
from reviewhub.integrations.outside.actions import refresh
from reviewhub.integrations.outside.models import OutsideCall

# The Agent Approval Protocol asks for a day past its seven days of webhook retries.
KEPT_FOR = timedelta(days=9)
_BATCH = 200


@chore(every=0.25, if_any=[OutsideCall.objects.due()])
def pass_on_decisions() -> None:
    """For agents that are not waiting on a web process, such as those that a webhook wakes."""
    for call in OutsideCall.objects.due().only("status", "program").order_by("pk")[:_BATCH]:
        refresh(call)


@chore(every=600)
def forget_old_calls() -> None:
    """These rows only serve retries, and are not masked. Cards and the trail are the history."""
    old = OutsideCall.objects.filter(decided_at__lt=timezone.now() - KEPT_FOR)
    while ids := list(old.values_list("pk", flat=True)[:_BATCH]):
        OutsideCall.objects.filter(pk__in=ids).delete()
