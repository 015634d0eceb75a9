from typing import Any

from django.apps import AppConfig
from django.contrib.auth.signals import user_logged_in, user_logged_out
from django.http import HttpRequest

from reviewhub.accounts.signals import user_deactivated


class NotificationsConfig(AppConfig):
    name = "reviewhub.notifications"

    def ready(self) -> None:
        from reviewhub.audit.signals import found_broken
        from reviewhub.notifications import alarms

        found_broken.connect(alarms.tell_admins)
        user_logged_in.connect(_signed_in)
        user_logged_out.connect(_signed_out)
        user_deactivated.connect(_deactivated)


def _signed_in(request: HttpRequest, user: Any, **_: Any) -> None:
    """Whoever used this browser before must not have their requests shown to the newcomer."""
    from reviewhub.notifications.push import browsers

    browsers.stop_pushing(request, "Someone else signed in on it.", unless_for=user)


def _signed_out(request: HttpRequest, **_: Any) -> None:
    from reviewhub.notifications.push import browsers

    browsers.stop_pushing(request, "Signed out.")


def _deactivated(user: Any, actor: Any, **_: Any) -> None:
    from reviewhub.notifications.actions.devices import remove_devices_of

    remove_devices_of(user, actor)
