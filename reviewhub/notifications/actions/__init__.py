"""Changes to notification settings. Events hold the host of a URL, never the whole of it."""

from reviewhub.notifications.actions.choices import choose
from reviewhub.notifications.actions.deliveries import (
    OUTBOX,
    allow_network,
    bar_network,
    retry_delivery,
)
from reviewhub.notifications.actions.devices import add_device, remove_device, send_test_push
from reviewhub.notifications.actions.endpoints import (
    add_endpoint,
    change_endpoint,
    remove_endpoint,
    retire_endpoint,
    send_test,
)
from reviewhub.notifications.actions.slack import link_slack, send_test_to_slack, unlink_slack
from reviewhub.notifications.actions.streams import add_stream, change_stream, remove_stream

__all__ = [
    "OUTBOX",
    "add_device",
    "add_endpoint",
    "add_stream",
    "allow_network",
    "bar_network",
    "change_endpoint",
    "change_stream",
    "choose",
    "link_slack",
    "remove_device",
    "remove_endpoint",
    "remove_stream",
    "retire_endpoint",
    "retry_delivery",
    "send_test",
    "send_test_push",
    "send_test_to_slack",
    "unlink_slack",
]
