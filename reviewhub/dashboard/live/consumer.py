"""The websocket. It only listens: every change goes by POST, where it can fail visibly."""

import asyncio
import json
from collections import Counter
from typing import Any
from urllib.parse import parse_qs
from uuid import UUID

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings

from reviewhub.dashboard.live.follower import follower
from reviewhub.dashboard.live.peers import Close, Peer
from reviewhub.dashboard.readers import load_readers
from reviewhub.threads.models import Thread

_open_by_user: Counter[int] = Counter()


class LiveConsumer(AsyncWebsocketConsumer):
    peer: Peer | None = None

    async def __call__(self, *args: Any, **kwargs: Any) -> None:
        try:
            await super().__call__(*args, **kwargs)
        finally:  # not in `disconnect`, which is skipped when daphne cancels the task
            if self.peer:
                self.peer.closed = True
                _open_by_user[self.peer.reader.id] -= 1
                follower.leave(self.peer)

    async def dispatch(self, message: dict[str, Any]) -> None:
        # Channels would hop to its one shared thread for each acknowledgement of every socket.
        await getattr(self, message["type"].replace(".", "_"))(message)

    async def connect(self) -> None:
        peer = await self._admit(asyncio.get_running_loop())
        if peer is None:
            await self.close()
            return
        await self.accept()
        if _open_by_user[peer.reader.id] >= settings.REVIEWHUB_SOCKETS_PER_USER:
            # After accepting, because a browser is not told why a handshake failed.
            await peer.deliver(Close.TOO_MANY)
            return
        _open_by_user[peer.reader.id] += 1
        self.peer = peer
        follower.greet(peer)

    @database_sync_to_async
    def _admit(self, loop: asyncio.AbstractEventLoop) -> Peer | None:
        scope: Any = self.scope
        user = scope["user"]
        reader = load_readers([user.pk]).get(user.pk) if user.is_authenticated else None
        if reader is None:
            return None
        query = parse_qs(scope["query_string"].decode("latin-1"))
        session = scope["session"].session_key
        peer = Peer(scope["server_send"], loop, reader, session, "cards" in query)
        if "thread" in query:
            peer.thread = query["thread"][0]
            visible = Thread.objects.filter(public_id=peer.thread, team__in=reader.roles)
            if "\x00" in peer.thread or not visible.exists():
                return None
        return peer

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if self.peer is None:
            return
        try:
            match json.loads((text_data or "")[:200]):
                case {"ack": int(count)}:
                    if self.peer.acknowledge(count):
                        follower.greet(self.peer)
                case {"viewing": str(request)}:
                    follower.view(self.peer, UUID(request) if request else None)
        except ValueError:
            await self.peer.deliver(Close.RECONNECT)
