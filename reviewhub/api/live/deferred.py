"""Lets a view go on with its request on the event loop, after Django has finished with it.

Django keeps an OS thread for each request until its response is sent. So a view that must wait
checks the caller's rights as any other does, says what is left to do, and returns at once.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest

from reviewhub.api.live.watcher import watcher
from reviewhub.core.sockets import Application, AsgiScope, Receive, Send

_KEY = "reviewhub.deferred"


@dataclass
class DeferredReply:
    """A view sets at most one of the last two fields."""

    arrived: float  # by `time.monotonic`
    # The view's response is dropped. Once this returns, the view is given the request again.
    ask_again_after: Callable[[], Coroutine[Any, Any, None]] | None = None
    # The view's headers are sent, and then these pieces as the body.
    body: Callable[[], AsyncGenerator[bytes]] | None = None


def deferred_reply_of(request: HttpRequest) -> DeferredReply | None:
    """None where nothing can be held, as under Django's test client."""
    deferred: DeferredReply | None = getattr(request, "scope", {}).get(_KEY)
    return deferred


class DeferredReplies:
    def __init__(self, django: Application) -> None:
        self.django = django

    async def __call__(self, scope: AsgiScope, receive: Receive, send: Send) -> None:
        if not scope["path"].removeprefix(scope.get("root_path", "")).startswith("/api/v1/threads"):
            return await self.django(scope, receive, send)
        # Already when a thread is started: its first words may come before its stream is opened.
        await watcher.start()
        arrived, to_read = time.monotonic(), receive
        while start := await self._ask_view(
            scope, deferred := DeferredReply(arrived), to_read, send
        ):
            if deferred.body:
                await _unless_client_leaves(_stream(start, deferred.body(), send), receive)
                return
            assert deferred.ask_again_after
            if not await _unless_client_leaves(deferred.ask_again_after(), receive):
                return
            to_read = _with_empty_body(receive)

    async def _ask_view(
        self, scope: AsgiScope, deferred: DeferredReply, receive: Receive, send: Send
    ) -> dict[str, Any] | None:
        """The message that starts the response, if it was held back and not sent."""
        held: list[dict[str, Any]] = []

        async def send_or_hold(message: dict[str, Any]) -> None:
            if held or (
                message.get("status") == 200 and (deferred.body or deferred.ask_again_after)
            ):
                held.append(message)
            else:
                await send(message)

        await self.django({**scope, _KEY: deferred}, receive, send_or_hold)
        return held[0] if held else None


async def _stream(start: dict[str, Any], body: AsyncGenerator[bytes], send: Send) -> None:
    headers = [pair for pair in start["headers"] if pair[0].lower() != b"content-length"]
    await send({**start, "headers": headers})
    async with aclosing(body):
        async for piece in body:
            await send({"type": "http.response.body", "body": piece, "more_body": True})
    await send({"type": "http.response.body"})


async def _unless_client_leaves(work: Awaitable[None], receive: Receive) -> bool:
    """False if the client went away first."""
    working = asyncio.ensure_future(work)
    leaving = asyncio.ensure_future(receive())  # the only message left is http.disconnect
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            working.result()  # raises what it raised
        return not leaving.done()
    finally:
        working.cancel()
        leaving.cancel()


def _with_empty_body(receive: Receive) -> Receive:
    """For giving Django a GET a second time. It waits for the body, which it has already had."""
    first = [{"type": "http.request"}]

    async def again() -> dict[str, Any]:
        return first.pop() if first else await receive()

    return again
