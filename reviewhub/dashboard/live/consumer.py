"""The websocket. It only listens: every change goes by POST, where it can fail visibly.

It is a plain ASGI function, because a Channels consumer class waits for one shared thread on every
message of every socket.
"""

import asyncio
import json
from collections import Counter
from urllib.parse import parse_qs
from uuid import UUID

from channels.db import database_sync_to_async
from django.conf import settings

from reviewhub.core.sockets import AsgiScope, Receive, Send, refuse
from reviewhub.dashboard.live.follower import follower
from reviewhub.dashboard.live.open_pages import Close, OpenPage
from reviewhub.dashboard.readers import load_readers
from reviewhub.threads.models import Thread

_open_by_user: Counter[int] = Counter()


async def live_socket(asgi_scope: AsgiScope, receive: Receive, send: Send) -> None:
    page = await _open_page(asgi_scope, asyncio.get_running_loop())
    if page is None:
        return await refuse(asgi_scope, receive, send)
    await receive()  # websocket.connect
    await send({"type": "websocket.accept"})
    if _open_by_user[page.reader.id] >= settings.REVIEWHUB_SOCKETS_PER_USER:
        # After accepting, because a browser is not told why a handshake failed.
        return await page.deliver(Close.TOO_MANY)
    _open_by_user[page.reader.id] += 1
    try:
        follower.subscribe(page)
        while (message := await receive())["type"] == "websocket.receive":
            await _handle(page, message.get("text") or "")
    finally:
        page.closed = True
        _open_by_user[page.reader.id] -= 1
        follower.leave(page)


@database_sync_to_async
def _open_page(asgi_scope: AsgiScope, loop: asyncio.AbstractEventLoop) -> OpenPage | None:
    """None unless a person is signed in, and may see the thread that the address names."""
    user = asgi_scope["user"]
    reader = load_readers([user.pk]).get(user.pk) if user.is_authenticated else None
    if reader is None:
        return None
    query = parse_qs(asgi_scope["query_string"].decode("latin-1"))
    session = asgi_scope["session"].session_key
    page = OpenPage(asgi_scope["server_send"], loop, reader, session, "cards" in query)
    if "thread" in query:
        page.thread = query["thread"][0]
        visible = Thread.objects.filter(public_id=page.thread, team__in=reader.roles)
        if "\x00" in page.thread or not visible.exists():
            return None
    return page


async def _handle(page: OpenPage, text: str) -> None:
    try:
        match json.loads(text[:200]):
            case {"ack": int(count)} if page.acknowledge(count):
                follower.subscribe(page)
            case {"notifies": bool(notifies)}:
                page.notifies = notifies
            case {"viewing": str(request)}:
                follower.view(page, UUID(request) if request else None)
    except ValueError:
        await page.deliver(Close.RECONNECT)
