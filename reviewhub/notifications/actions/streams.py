"""Where the trail is streamed to."""

from django.utils import timezone

from reviewhub.accounts import action_helpers
from reviewhub.accounts.action_helpers import By
from reviewhub.approvals.access import require_admin_of
from reviewhub.audit import trail
from reviewhub.notifications import addresses, transport
from reviewhub.notifications.models import Stream
from reviewhub.refusals import Invalid, NotFound
from reviewhub.runtime.basics.audit_actions import Action


@trail.action()
def add_stream(by: By, stream: Stream) -> Stream:
    require_admin_of(by, stream.team)
    stream.secret = transport.new_secret()
    _save(by, stream, Action.STREAM_ADDED)
    return stream


@trail.action()
def change_stream(by: By, stream: Stream, **changes: object) -> None:
    """Saving also makes a stream that has been failing try again at once."""
    require_admin_of(by, stream.team)
    stored = Stream.objects.select_for_update(no_key=True).filter(pk=stream.pk).first()
    if stored is None:
        raise NotFound("That stream has just been removed.")
    for name, value in changes.items():
        setattr(stored, name, value)
    if stored.failures:
        stored.failures, stored.due_at = 0, timezone.now()
    _save(by, stored, Action.STREAM_CHANGED)


@trail.action()
def remove_stream(by: By, stream: Stream) -> None:
    require_admin_of(by, stream.team)
    _record(by, stream, Action.STREAM_REMOVED)
    stream.delete()


def _save(by: By, stream: Stream, action: Action) -> None:
    addresses.check_as_written(stream.url)
    if stream.position > (head := trail.head().seq):
        raise Invalid(f"The trail has only {head:,} events, so a stream cannot start after that.")
    action_helpers.save_checked(stream)
    _record(by, stream, action)


def _record(by: By, stream: Stream, action: Action) -> None:
    detail = {name: getattr(stream, name) for name in ("name", "sends", "host", "position")}
    trail.record(
        action_helpers.actor_of(by),
        action,
        team=stream.team.slug if stream.team else "",
        subject=f"stream:{stream.pk}",
        detail={**detail, "active": stream.is_active},
    )
