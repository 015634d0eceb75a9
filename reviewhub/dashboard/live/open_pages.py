"""An open page, and how messages reach it from the follower's thread."""

import asyncio
import json
import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from uuid import uuid4

from reviewhub.core.sockets import Send
from reviewhub.dashboard.readers import Reader

logger = logging.getLogger(__name__)

# daphne buffers whatever it is given, so pages acknowledge every ACK_EVERY messages and no more
# than WINDOW are ever outstanding. static/js/live.js has the same ACK_EVERY.
ACK_EVERY = 16
WINDOW = 8 * ACK_EVERY


class Close(IntEnum):
    RECONNECT = 4000
    SIGNED_OUT = 4401
    RIGHTS_LOST = 4403
    TOO_MANY = 4429


@dataclass(eq=False)
class OpenPage:
    send: Send
    loop: asyncio.AbstractEventLoop
    reader: Reader
    session: str
    cards: bool  # whether the page shows cards, or only counts them
    thread: str = ""  # the public id of the thread that it follows
    notifies: bool = False  # whether its browser shows notifications
    id: str = field(default_factory=lambda: uuid4().hex)
    # The rest is touched only on the event loop.
    sent: int = 0
    acknowledged: int = 0
    behind: bool = False
    closed: bool = False

    async def deliver(self, message: str | Close) -> None:
        if self.closed:
            return
        if isinstance(message, Close):
            self.closed = True
            await self.send({"type": "websocket.close", "code": int(message)})
        elif self.behind or self.sent - self.acknowledged >= WINDOW:
            self.behind = True
        else:
            self.sent += 1
            await self.send({"type": "websocket.send", "text": message})

    def acknowledge(self, count: int) -> bool:
        """Note how many messages the page has taken. True if it has missed some and caught up."""
        self.acknowledged = min(max(count, self.acknowledged), self.sent)
        caught_up = self.behind and self.sent - self.acknowledged < ACK_EVERY
        if caught_up:
            self.behind = False
        return caught_up


Delivery = tuple[OpenPage, str | Close]


def encode(kind: str, **fields: object) -> str:
    return json.dumps({"type": kind, **fields}, separators=(",", ":"))


def post(deliveries: Iterable[Delivery]) -> None:
    """Send from any thread. One hop to the event loop serves every socket, in order."""
    by_loop: dict[asyncio.AbstractEventLoop, list[Delivery]] = defaultdict(list)
    for delivery in deliveries:
        by_loop[delivery[0].loop].append(delivery)
    for loop, batch in by_loop.items():
        if not loop.is_closed():
            asyncio.run_coroutine_threadsafe(_deliver(batch), loop)


async def _deliver(batch: list[Delivery]) -> None:
    for page, message in batch:
        try:
            await page.deliver(message)
        except Exception as error:
            page.closed = True
            logger.debug("A socket went while it was being written to: %s", error)
