"""The one-time code that links a Slack account.

The hub shows it, and the person types it in Slack. The other way round, a link sent from Slack,
anyone could send their own link to a colleague and gain that colleague's rights with one click.
"""

import re
from datetime import timedelta

from django.utils import timezone
from django.utils.crypto import get_random_string

from reviewhub.accounts.models import User
from reviewhub.notifications.models import SlackCode
from reviewhub.refusals import Invalid

_LASTS = timedelta(minutes=10)
_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # none that looks like another
_LENGTH = 12


def issue(user: User) -> SlackCode:
    new = {"code": get_random_string(_LENGTH, _LETTERS), "expires_at": timezone.now() + _LASTS}
    return SlackCode.objects.update_or_create(user=user, defaults=new)[0]


def current(user: User) -> SlackCode | None:
    return SlackCode.objects.filter(user=user, expires_at__gt=timezone.now()).first()


def redeem(typed: str) -> User:
    """Use the code up, and say whose it was."""
    code = re.sub(r"[^A-Z0-9]", "", typed.upper())
    live = SlackCode.objects.filter(code=code, expires_at__gt=timezone.now(), user__is_active=True)
    found = live.select_related("user").first()
    if found is None or not live.delete()[0]:
        raise Invalid("That code is wrong, used or out of date. Get a new one in ReviewHub.")
    return found.user
