"""Lets each caller have only a few starts under way in a web process. The rest wait their turn.

Django gives every request an OS thread and a connection at once. A thousand starts would use up
the connections, and put a reviewer's decision behind all of them at the database.
"""

import asyncio
from weakref import WeakValueDictionary

from reviewhub.core.sockets import Application, AsgiScope, Receive, Send

_AT_ONCE = 4


class PacedStarts:
    def __init__(self, inner: Application) -> None:
        self.inner = inner
        self._by_caller: WeakValueDictionary[bytes, asyncio.Semaphore] = WeakValueDictionary()

    async def __call__(self, scope: AsgiScope, receive: Receive, send: Send) -> None:
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if (scope["method"], path) != ("POST", "/api/v1/threads"):
            return await self.inner(scope, receive, send)
        caller = dict(scope["headers"]).get(b"authorization", b"")
        async with self._by_caller.setdefault(caller, asyncio.Semaphore(_AT_ONCE)):
            await self.inner(scope, receive, send)
