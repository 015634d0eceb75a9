"""Tells the waiting clients of one web process when their threads move or stream text.

A runner's hints say so at once. They can be lost, and a person's decision sends none, so the
watched threads' rows are also compared whenever the trail grows, and every few seconds.
"""

import asyncio
import logging
import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from django.db import Error

from reviewhub.accounts.models import User
from reviewhub.core import bus, db
from reviewhub.refusals import TooMany
from reviewhub.threads.models import Thread

log = logging.getLogger(__name__)

MOST_WAITING = 2000  # for one account, in one web process
_TEXTS_KEPT = 2000  # threads, watched or not: a client may connect in the middle of a reply
_REST_SECONDS = 0.1  # between comparisons, so that a busy trail cannot take over the process


class Watch:
    """One client's interest in one thread. Only the event loop uses it."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.moved = True  # the database may hold something that the client has not had
        self._woken = asyncio.Event()

    def wake(self, moved: bool) -> None:
        self.moved |= moved
        self._woken.set()

    async def wait(self, seconds: float) -> None:
        """Until the thread has moved or streamed since the last call, or the time is up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._woken.wait()
        self._woken.clear()


class Watcher:
    def __init__(self) -> None:
        # Other threads read these tuples, so they are replaced and never changed.
        self._watches: dict[str, tuple[Watch, ...]] = {}
        self._by_account: Counter[int] = Counter()
        self._texts: OrderedDict[str, bus.Hint] = OrderedDict()
        self._stale = threading.Event()
        self._started = False

    async def start(self) -> None:
        if not self._started:
            self._started = True
            threading.Thread(target=self._compare_rows, name="watcher", daemon=True).start()
            await asyncio.to_thread(bus.Listener(self._on_trail, self._on_hint).start)

    def require_room(self, user: User) -> None:
        if self._by_account[user.pk] >= MOST_WAITING:
            raise TooMany(f"One account may have {MOST_WAITING} connections waiting.")

    @contextmanager
    def watching(self, user: User, thread: str) -> Iterator[Watch]:
        watch = Watch()
        self._watches[thread] = (*self._watches.get(thread, ()), watch)
        self._by_account[user.pk] += 1
        try:
            yield watch
        finally:
            self._by_account[user.pk] -= 1
            if others := tuple(each for each in self._watches[thread] if each is not watch):
                self._watches[thread] = others
            else:
                del self._watches[thread]

    def text_of(self, thread: str) -> bus.Hint | None:
        """The thread's latest reply from its first character, as far as it has no gap."""
        return self._texts.get(thread)

    def _on_trail(self) -> None:
        if self._watches:
            self._stale.set()

    def _on_hint(self, hint: bus.Hint) -> None:
        if hint.kind == "moved":
            self._wake(hint.thread, moved=True)
        elif hint.kind == "text" and hint.call and self._keep_text(hint):
            self._wake(hint.thread, moved=False)

    def _keep_text(self, piece: bus.Hint) -> bool:
        if piece.offset:
            so_far = self._texts.get(piece.thread)
            if not so_far or (so_far.call, len(so_far.text)) != (piece.call, piece.offset):
                return False  # a piece was lost. The ledger will have the whole reply
            piece = replace(so_far, text=so_far.text + piece.text)
        self._texts[piece.thread] = piece
        self._texts.move_to_end(piece.thread)
        if len(self._texts) > _TEXTS_KEPT:
            self._texts.popitem(last=False)
        return True

    def _wake(self, thread: str, *, moved: bool) -> None:
        for watch in self._watches.get(thread, ()):
            watch.loop.call_soon_threadsafe(watch.wake, moved)

    def _compare_rows(self) -> None:
        before: dict[str, object] = {}
        while self._stale.wait():
            self._stale.clear()
            watched = list(self._watches)
            rows = Thread.objects.filter(public_id__in=db.value_list(watched, "text"))
            columns = ("public_id", "status", "tip", "wakes", "updated_at")
            try:
                now: dict[str, object] = {row[0]: row for row in rows.values_list(*columns)}
            except Error as error:
                log.debug("Watched threads will be read when the database is back: %s", error)
            else:
                for thread in watched:
                    if thread not in now or now[thread] != before.get(thread):
                        self._wake(thread, moved=True)
                before = now
            finally:
                db.release()
            time.sleep(_REST_SECONDS)


watcher = Watcher()
# Apart from those of outside agents, so that busy streams do not delay their decisions.
in_worker = db.Workers("streams").run
