"""What a person is told of on the channels that need no endpoint."""

from collections.abc import Iterable

from reviewhub.accounts import action_helpers
from reviewhub.accounts.action_helpers import By
from reviewhub.accounts.models import User
from reviewhub.audit.trail import action
from reviewhub.notifications.filters import Filters
from reviewhub.notifications.models import Channel, Occasion, Preference
from reviewhub.runtime.basics.audit_actions import Action


@action()
def choose(
    by: By,
    user: User,
    occasions: Iterable[str],
    *,
    channel: str = Channel.EMAIL,
    filters: Filters | None = None,
) -> None:
    action_helpers.require_self_or_manager(by, user)
    chosen, stored = Occasion.checked(occasions), (filters or Filters()).as_stored()
    Preference.objects.update_or_create(
        user=user, channel=channel, defaults={"occasions": chosen, "stored_filters": stored}
    )
    event = "notification.mail_chosen" if channel == Channel.EMAIL else Action.ENDPOINT_CHANGED
    detail = {"kind": channel, "name": Channel(channel).label, "occasions": chosen}
    action_helpers.record_about(user, by, event, "", **detail, filters=stored)
