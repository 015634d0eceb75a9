"""Mail to the admins when the trail is found broken."""

from typing import Any

from django.db.models import Q

from reviewhub.accounts.models import Role, User
from reviewhub.audit.verify import Broken
from reviewhub.notifications import wording
from reviewhub.notifications.models import Delivery
from reviewhub.runtime.basics.audit_actions import Action


def tell_admins(error: Broken, **_: Any) -> None:
    """Every team's admins are told, because all teams share the one chain."""
    people = User.objects.filter(is_active=True, is_program=False).exclude(email="")
    admins = people.filter(Q(is_superuser=True) | Q(memberships__role=Role.ADMIN)).distinct()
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
