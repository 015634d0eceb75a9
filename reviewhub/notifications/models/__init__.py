from reviewhub.notifications.models.choices import (
    AppEvent,
    Channel,
    Choice,
    Occasion,
    Preference,
    usual_occasions,
)
from reviewhub.notifications.models.deliveries import Cursor, Delivery, new_message_id
from reviewhub.notifications.models.endpoints import AllowedNetwork, Endpoint, validate_network
from reviewhub.notifications.models.push import Device, PushKey
from reviewhub.notifications.models.slack import (
    SlackAccount,
    SlackCode,
    SlackMessage,
    SlackPause,
    SlackReceipt,
)
from reviewhub.notifications.models.streams import Stream

__all__ = [
    "AllowedNetwork",
    "AppEvent",
    "Channel",
    "Choice",
    "Cursor",
    "Delivery",
    "Device",
    "Endpoint",
    "Occasion",
    "Preference",
    "PushKey",
    "SlackAccount",
    "SlackCode",
    "SlackMessage",
    "SlackPause",
    "SlackReceipt",
    "Stream",
    "new_message_id",
    "usual_occasions",
    "validate_network",
]
