"""Long downloads in flat memory.

Left alone, Django reads a synchronous iterator to its end before it sends a byte over ASGI, and
daphne buffers whatever a slow client has not yet taken.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from typing import Any

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, StreamingHttpResponse
from django.utils.http import content_disposition_header

from reviewhub.core import db
from reviewhub.core.sockets import Application, Receive, Scope, Send


def download(
    request: HttpRequest, chunks: Iterator[bytes], content_type: str, filename: str
) -> StreamingHttpResponse:
    """`chunks` may query the database, but must not keep a cursor open between pieces."""
    content = _one_at_a_time(chunks) if isinstance(request, ASGIRequest) else chunks
    response = StreamingHttpResponse(content, content_type=content_type)
    response["Content-Disposition"] = content_disposition_header(True, filename) or ""
    return response


async def _one_at_a_time(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    @sync_to_async
    def take() -> bytes | None:
        try:
            return next(chunks, None)
        finally:
            db.release()  # a slow client must not keep a pooled connection

    while (chunk := await take()) is not None:
        yield chunk


class _Valve:
    """A Twisted push producer: the connection shuts it while its write buffer is full."""

    def __init__(self) -> None:
        self.open = asyncio.Event()
        self.open.set()

    def pauseProducing(self) -> None:
        self.open.clear()

    def resumeProducing(self) -> None:
        self.open.set()

    stopProducing = resumeProducing


class Paced:
    """Makes a streamed response wait for its client. Must be given daphne's own `send`."""

    def __init__(self, inner: Application) -> None:
        self.inner = inner

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # daphne's `send` is a partial over the Twisted request.
        request = next(iter(getattr(send, "args", ())), None)
        if request is None or not hasattr(request, "registerProducer"):
            return await self.inner(scope, receive, send)
        valve: _Valve | None = None

        async def paced(message: dict[str, Any]) -> None:
            nonlocal valve
            more, connected = message.get("more_body"), getattr(request, "channel", None)
            if connected and more and valve is None:
                valve = _Valve()
                request.registerProducer(valve, True)
            elif connected and valve and not more:
                request.unregisterProducer()
            await send(message)
            if valve and more:
                await valve.open.wait()

        await self.inner(scope, receive, paced)
