from django.utils import timezone

from reviewhub.core.chores import chore
from reviewhub.integrations.aap.models import Receipt
from reviewhub.integrations.outside.chores import KEPT_FOR


@chore(every=600)
def forget_old_receipts() -> None:
    if (old := Receipt.objects.filter(tried_at__lt=timezone.now() - KEPT_FOR)).exists():
        old.delete()
