"""Everything that reaches into daphne, for three things that it has no option for.

They are a limit on request bodies, downloads that wait for a slow client, and an access log without
secrets. tests/core/test_daphne_internals.py says which internals an upgrade has changed.
"""

import asyncio
import io
import json
from collections.abc import Callable
from functools import partial
from typing import IO, Any

from daphne import access, http_protocol
from django.conf import settings

from reviewhub.core.logs import scrub
from reviewhub.core.sockets import Application, AsgiScope, Receive, Send

# Closing with data unread resets the connection, and the client may never see the refusal.
LINGER_SECONDS = 5
# Paths whose clients would run the tool after a 413, and how to word a refusal with status 200.
TOO_LARGE: dict[bytes, Callable[[str], str]] = {}


class BoundedRequest(http_protocol.WebRequest):
    """Refuses an oversized body as it arrives.

    daphne stores a whole body before the application hears of the request, so a limit in Django
    would apply only after a stranger had filled the disk.
    """

    content: IO[bytes]
    received = 0
    refused = False

    def gotLength(self, length: int | None) -> None:
        super().gotLength(length)
        self._check(length or 0)

    def handleContentChunk(self, data: bytes) -> None:
        self.received += len(data)
        self._check(self.received)
        if not self.refused:
            super().handleContentChunk(data)

    def requestReceived(self, *line: bytes) -> None:
        if self.refused:
            self.channel.loseConnection()
        else:
            super().requestReceived(*line)

    def _check(self, size: int) -> None:
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if self.refused or size <= limit:
            return
        self.refused = True
        self.content.close()
        self.content = io.BytesIO()
        message = f"The request is larger than the limit of {limit // 2**20} MB."
        body = json.dumps({"error": "too_large", "message": message}).encode()
        status = b"413 Content Too Large"
        if wording := TOO_LARGE.get(self.channel._path.partition(b"?")[0].rstrip(b"/")):
            status, body = b"200 OK", wording(message).encode()
        self.channel.transport.write(
            b"HTTP/1.1 %s\r\nContent-Type: application/json\r\n"
            b"Connection: close\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body)
        )
        self.channel.callLater(LINGER_SECONDS, self.channel.transport.abortConnection)


class _Writable(asyncio.Event):
    """A Twisted push producer. The connection pauses it while its write buffer is full."""

    pauseProducing = asyncio.Event.clear
    resumeProducing = stopProducing = asyncio.Event.set


class Paced:
    """Makes a streamed response wait for its client. Must be given daphne's own `send`."""

    def __init__(self, inner: Application) -> None:
        self.inner = inner

    # daphne passes these arguments by name.
    async def __call__(self, scope: AsgiScope, receive: Receive, send: Send) -> None:
        # daphne's `send` is a partial whose first argument is the Twisted request.
        request = send.args[0] if isinstance(send, partial) else None
        if request is None or not hasattr(request, "registerProducer"):  # another server
            return await self.inner(scope, receive, send)
        writable = _Writable()
        writable.set()

        async def paced(message: dict[str, Any]) -> None:
            more = message.get("more_body")
            if request.channel and more and not request.producer:
                request.registerProducer(writable, True)
            elif request.channel and request.producer and not more:
                request.unregisterProducer()
            await send(message)
            if more:
                await writable.wait()

        await self.inner(scope, receive, paced)


def install() -> None:
    write_entry = access.AccessLogGenerator.write_entry

    def scrubbed(log: Any, *, request: str, **entry: Any) -> None:
        write_entry(log, request=scrub(request), **entry)

    access.AccessLogGenerator.write_entry = scrubbed
    http_protocol.WebRequest = BoundedRequest
