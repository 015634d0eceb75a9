"""For what answers ahead of Django: reading a request, and keeping other sites' pages out."""

from collections.abc import Awaitable, Callable
from io import BytesIO
from typing import Any

from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.http.request import split_domain_port, validate_host

AsgiScope = dict[str, Any]
Receive = Callable[[], Awaitable[dict[str, Any]]]
Send = Callable[[dict[str, Any]], Awaitable[None]]
Application = Callable[[AsgiScope, Receive, Send], Awaitable[None]]


async def read_body(receive: Receive) -> bytes:
    """Read the whole request body. daphne has already buffered it and limited its size."""
    body, more = bytearray(), True
    while more:
        message = await receive()
        body += message.get("body", b"")
        more = message.get("more_body", False)
    return bytes(body)


def request_of(asgi_scope: AsgiScope, body: bytes = b"") -> ASGIRequest:
    """Without its Content-Type, on some values of which Django raises."""
    headers = [pair for pair in asgi_scope["headers"] if pair[0] != b"content-type"]
    return ASGIRequest({**asgi_scope, "headers": headers}, BytesIO(body))


async def refuse(asgi_scope: AsgiScope, receive: Receive, send: Send) -> None:
    """Answer the handshake with 403."""
    await receive()
    await send({"type": "websocket.close"})


class SameOrigin:
    """Channels' own validator ignores the port, so it lets in any other site on localhost."""

    def __init__(self, inner: Application) -> None:
        self.inner = inner

    async def __call__(self, asgi_scope: AsgiScope, receive: Receive, send: Send) -> None:
        headers = {name: value.decode("latin-1").lower() for name, value in asgi_scope["headers"]}
        ours = is_ours(headers.get(b"origin", ""), headers.get(b"host", ""))
        await (self.inner if ours else refuse)(asgi_scope, receive, send)


def is_ours(origin: str, host: str) -> bool:
    if origin == settings.REVIEWHUB_URL:
        return True
    scheme = settings.REVIEWHUB_URL.partition(":")[0]
    # The host is checked too: under DNS rebinding a stranger's name is both origin and host.
    known = validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS)
    return known and origin == f"{scheme}://{host}"
