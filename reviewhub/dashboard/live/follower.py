"""Follows the audit trail for every socket of this process.

One thread does all of it, in order. So the sockets share one database connection, and a page
never gets an older count after a newer one.
"""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from uuid import UUID

from django.db import Error

from reviewhub.audit import trail
from reviewhub.core import bus
from reviewhub.core.db import release
from reviewhub.dashboard.grants.halts import banner
from reviewhub.dashboard.inbox.cards import visible_to
from reviewhub.dashboard.inbox.queries import pending_counts
from reviewhub.dashboard.live import card_updates, presence, rights
from reviewhub.dashboard.live.open_pages import WINDOW, Close, OpenPage, encode, post
from reviewhub.runtime.basics.audit_actions import Action

logger = logging.getLogger(__name__)

TICK_SECONDS = 1.0
BEAT_SECONDS = 15
BATCH = 500
# These name no request, yet change what cards say or whose view they are in.
_CHANGES_ANY_CARD = (
    *(Action.HALT_SET, Action.HALT_LIFTED),
    *(Action.GROUP_ADDED, Action.GROUP_CHANGED, Action.GROUP_DELETED),
)


class Follower:
    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._started = threading.Lock()
        self._stale = threading.Event()
        self._pages: set[OpenPage] = set()
        self._presence = presence.Presence()
        self._seq = 0
        self._beat_at = time.monotonic() + BEAT_SECONDS

    def subscribe(self, page: OpenPage) -> None:
        """Subscribe the page, then tell it to read whatever it may have missed."""
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._run, name="follower", daemon=True).start()
        self._jobs.put(partial(self._subscribe, page))

    def leave(self, page: OpenPage) -> None:
        self._jobs.put(partial(self._forget, page))

    def view(self, page: OpenPage, request: UUID | None) -> None:
        self._jobs.put(partial(self._view, page, request))

    def _run(self) -> None:
        bus.Listener(self._on_trail, self._on_hint).start()
        tick_at = 0.0
        while True:
            with suppress(Empty):
                self._attempt(self._jobs.get(timeout=max(0, tick_at - time.monotonic())))
            if time.monotonic() >= tick_at:
                self._attempt(self._tick)
                tick_at = time.monotonic() + TICK_SECONDS

    def _attempt(self, job: Callable[[], None]) -> None:
        try:
            job()
        except Exception as error:
            # The pages may have missed something. They say so, reconnect, and read again.
            logger.warning("Live updates failed: %s", error, exc_info=not isinstance(error, Error))
            self._close(dict.fromkeys(self._pages, Close.RECONNECT))
        finally:
            release()

    def _on_trail(self) -> None:
        if self._pages and not self._stale.is_set():
            self._stale.set()
            self._jobs.put(self._follow)

    def _on_hint(self, hint: bus.Hint) -> None:
        self._jobs.put(partial(self._forward_hint, hint))

    def _subscribe(self, page: OpenPage) -> None:
        alone = not self._pages
        self._pages.add(page)
        if alone:
            self._seq = trail.head().seq
        self._sync(self._allowed([page]))

    def _sync(self, pages: list[OpenPage]) -> None:
        head = trail.head().seq
        messages: dict[frozenset[int], str] = {}
        for page in pages:
            teams = frozenset(page.reader.roles)
            if teams not in messages:
                messages[teams] = encode(
                    "sync",
                    stamp=head,
                    counts=pending_counts(teams),
                    halts=banner(page.reader),
                    viewers={team: self._presence.in_team(team) for team in teams},
                )
        post((page, messages[frozenset(page.reader.roles)]) for page in pages)

    def _follow(self) -> None:
        self._stale.clear()
        events = trail.follow(self._seq, BATCH) if self._pages else []
        if not events:
            return
        self._seq = events[-1].seq
        requests = card_updates.touched_requests(events)
        if len(events) == BATCH or len(requests) > WINDOW // 2:
            # After a flood it is cheaper for each page to read once.
            self._seq = trail.head().seq
            self._sync(self._allowed(list(self._pages)))
            return
        reread = any(event.action in _CHANGES_ANY_CARD for event in events)
        moved = {event.thread for event in events if event.thread}
        everyone = bool(requests) or reread
        pages = self._allowed([page for page in self._pages if everyone or page.thread in moved])
        if requests:
            post(card_updates.deliveries(requests, events, pages))
        post((page, card_updates.MOVED) for page in pages if page.thread in moved)
        if reread:
            self._sync(pages)

    def _forward_hint(self, hint: bus.Hint) -> None:
        if hint.kind == presence.KIND:
            self._show_viewers(self._presence.hear(hint))
        elif pages := self._allowed([page for page in self._pages if page.thread == hint.thread]):
            message = encode(hint.kind, text=hint.text, offset=hint.offset)
            post((page, message) for page in pages)

    def _view(self, page: OpenPage, request: UUID | None) -> None:
        visible = visible_to(page.reader).values_list("team", flat=True)
        team = visible.filter(public_id=request).first() if request else None
        if team and page in self._pages:
            self._presence.look(page, str(request), team)
        else:
            self._presence.look_away(page)

    def _show_viewers(self, teams: Iterable[int]) -> None:
        for team in teams:
            message = encode("viewers", viewers={team: self._presence.in_team(team)})
            pages = [page for page in self._pages if page.cards and team in page.reader.roles]
            post((page, message) for page in self._allowed(pages))

    def _tick(self) -> None:
        self._allowed(list(self._pages))
        self._show_viewers(self._presence.tick())
        if time.monotonic() >= self._beat_at:
            self._beat_at = time.monotonic() + BEAT_SECONDS
            beat = encode("beat")
            post((page, beat) for page in self._pages)

    def _allowed(self, pages: Collection[OpenPage]) -> list[OpenPage]:
        """The pages whose readers still have the same rights. The others are closed."""
        closing = rights.to_close(pages) if pages else {}
        self._close(closing)
        return [page for page in pages if page not in closing]

    def _close(self, closing: dict[OpenPage, Close]) -> None:
        for page in closing:
            self._forget(page)
        post(closing.items())

    def _forget(self, page: OpenPage) -> None:
        self._pages.discard(page)
        self._presence.look_away(page)


follower = Follower()
