"""Socket Mode: a runner connects out to Slack, so the hub needs no public address.

Every runner keeps a connection of its own. Slack sends each payload down one of them, and
`incoming.receive` refuses one that is sent again.
"""

import logging
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import connection

from reviewhub.notifications.slack import api, incoming
from reviewhub.refusals import Refusal

if TYPE_CHECKING:
    from slack_sdk.socket_mode.client import BaseSocketModeClient
    from slack_sdk.socket_mode.request import SocketModeRequest

log = logging.getLogger(__name__)

# The SDK gives a dead connection up only after five failed pings, and clicks fail until then.
_PING_SECONDS = 2


class Listener:
    def __init__(self) -> None:
        self.client: BaseSocketModeClient | None = None

    def stay_connected(self) -> None:
        """The SDK reconnects by itself, but only once it has been connected."""
        app = settings.REVIEWHUB_SLACK
        if not (app and app.app_token):
            return
        from slack_sdk.errors import SlackClientError
        from slack_sdk.socket_mode import SocketModeClient

        if self.client is None:
            self.client = SocketModeClient(
                app.app_token, web_client=api.client(), concurrency=4, ping_interval=_PING_SECONDS
            )
            self.client.socket_mode_request_listeners.append(_receive)
        try:
            self.client.connect_to_new_endpoint()  # does nothing while it is connected
        except (SlackClientError, OSError) as error:
            log.warning(
                "Slack's buttons do not work, because Socket Mode cannot connect: %s", error
            )


def _receive(client: "BaseSocketModeClient", envelope: "SocketModeRequest") -> None:
    """An error leaves the envelope unacknowledged, and Slack shows the person that it failed."""
    acknowledgement: dict[str, object] = {"envelope_id": envelope.envelope_id}
    try:
        if answer := incoming.receive(envelope.payload):
            acknowledgement["payload"] = answer
    except Refusal as refusal:
        log.warning("A payload from Slack was refused: %s", refusal.message)
    finally:
        connection.close()  # this is one of the SDK's threads
    client.send_socket_mode_response(acknowledgement)
