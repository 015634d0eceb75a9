"""Mail to the admins when the trail is found broken, or the hub is stuck."""

from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.utils import timezone

from reviewhub.accounts.models import Role, User
from reviewhub.audit.verify import Broken
from reviewhub.notifications import wording
from reviewhub.notifications.models import Delivery
from reviewhub.runtime.basics.audit_actions import Action

_STUCK = "hub.stuck"
_REPEAT_AFTER = timedelta(hours=6)
_WITH_ADDRESS = User.objects.filter(is_active=True, is_program=False).exclude(email="")


def tell_admins(error: Broken, **_: Any) -> None:
    """Every team's admins are told, because all teams share the one chain."""
    admins = _WITH_ADDRESS.filter(Q(is_superuser=True) | Q(memberships__role=Role.ADMIN)).distinct()
    body = (
        f"{error}\n\nSomeone has changed the hub's database directly, or it is damaged. Keep your "
        "backups, exports and signed heads, to compare it with.\n\n"
        f"{wording.link('audit-integrity')}\n"
    )
    subject = "[ReviewHub] The audit trail is broken"
    Delivery.objects.bulk_create(
        Delivery(event=Action.AUDIT_BROKEN, user=admin, subject=subject, body=body)
        for admin in admins
    )


def tell_of_stall(headline: str, advice: str) -> None:
    """Mail the superusers, since only they can see the runners.

    The same headline is mailed at most once in `_REPEAT_AFTER`.
    """
    subject = f"[ReviewHub] {headline}"
    recent = Delivery.objects.filter(event=_STUCK, created_at__gt=timezone.now() - _REPEAT_AFTER)
    if subject in recent.values_list("subject", flat=True):  # compared here, as it may be encrypted
        return
    body = f"{headline}. {advice}\n\n{wording.link('admin:runner_runner_changelist')}\n"
    Delivery.objects.bulk_create(
        Delivery(event=_STUCK, user=admin, subject=subject, body=body)
        for admin in _WITH_ADDRESS.filter(is_superuser=True)
    )
