"""Why a delivery did not go, when a later attempt may do better. `Invalid` means that none can."""

from datetime import datetime

from reviewhub.notifications.transport import Reply


class Failed(Exception):
    """The other side said no. The message says why."""


class Rejected(Failed):
    """An HTTP reply other than 2xx."""

    def __init__(self, by: str, reply: Reply) -> None:
        super().__init__(f"{by} answered {reply.status}.")
        self.reply = reply


class Postponed(Failed):
    """A rate limit holds the delivery back. It does not count as an attempt."""

    def __init__(self, until: datetime) -> None:
        super().__init__("Waiting for Slack's rate limit.")
        self.until = until
