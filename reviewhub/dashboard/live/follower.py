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
from reviewhub.dashboard.live import news, presence, rights
from reviewhub.dashboard.live.peers import WINDOW, Close, Peer, encode, post

logger = logging.getLogger(__name__)

TICK_SECONDS = 1.0
BEAT_SECONDS = 15
BATCH = 500


class Follower:
    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._started = threading.Lock()
        self._stale = threading.Event()
        self._peers: set[Peer] = set()
        self._presence = presence.Heartbeat()
        self._seq = 0
        self._beat_at = time.monotonic() + BEAT_SECONDS

    def greet(self, peer: Peer) -> None:
        """Subscribe the page, then tell it to read whatever it may have missed."""
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._run, name="follower", daemon=True).start()
        self._jobs.put(partial(self._greet, peer))

    def leave(self, peer: Peer) -> None:
        self._jobs.put(partial(self._forget, peer))

    def view(self, peer: Peer, request: UUID | None) -> None:
        self._jobs.put(partial(self._view, peer, request))

    def _run(self) -> None:
        bus.Listener(self._on_topic, self._on_hint).start()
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
            self._close(dict.fromkeys(self._peers, Close.RECONNECT))
        finally:
            release()

    def _on_topic(self, topic: str) -> None:
        if topic == "trail" and self._peers and not self._stale.is_set():
            self._stale.set()
            self._jobs.put(self._follow)

    def _on_hint(self, hint: bus.Hint) -> None:
        self._jobs.put(partial(self._pass_on, hint))

    def _greet(self, peer: Peer) -> None:
        alone = not self._peers
        self._peers.add(peer)
        if alone:
            self._seq = trail.head().seq
        self._sync(self._admitted([peer]))

    def _sync(self, peers: list[Peer]) -> None:
        head = trail.head().seq
        hellos: dict[frozenset[int], str] = {}
        for peer in peers:
            teams = frozenset(peer.reader.roles)
            if teams not in hellos:
                hellos[teams] = encode(
                    "sync",
                    stamp=head,
                    counts=pending_counts(teams),
                    halts=banner(peer.reader),
                    viewers={team: self._presence.in_team(team) for team in teams},
                )
        post((peer, hellos[frozenset(peer.reader.roles)]) for peer in peers)

    def _follow(self) -> None:
        self._stale.clear()
        events = trail.follow(self._seq, BATCH) if self._peers else []
        if not events:
            return
        self._seq = events[-1].seq
        requests = news.touched_requests(events)
        if len(events) == BATCH or len(requests) > WINDOW // 2:
            # After a flood it is cheaper for each page to read once.
            self._seq = trail.head().seq
            self._sync(self._admitted(list(self._peers)))
            return
        halted = any(event.action.startswith("halt.") for event in events)
        moved = {event.thread for event in events if event.thread}
        everyone = bool(requests) or halted
        peers = self._admitted([peer for peer in self._peers if everyone or peer.thread in moved])
        if requests:
            post(news.card_news(requests, events, peers))
        post((peer, news.MOVED) for peer in peers if peer.thread in moved)
        if halted:
            self._sync(peers)

    def _pass_on(self, hint: bus.Hint) -> None:
        if hint.kind == presence.KIND:
            self._show_viewers(self._presence.hear(hint))
        elif peers := self._admitted([peer for peer in self._peers if peer.thread == hint.thread]):
            message = encode(hint.kind, text=hint.text, offset=hint.offset)
            post((peer, message) for peer in peers)

    def _view(self, peer: Peer, request: UUID | None) -> None:
        visible = visible_to(peer.reader).values_list("team", flat=True)
        team = visible.filter(public_id=request).first() if request else None
        if team and peer in self._peers:
            self._presence.look(peer, str(request), team)
        else:
            self._presence.look_away(peer)

    def _show_viewers(self, teams: Iterable[int]) -> None:
        for team in teams:
            message = encode("viewers", viewers={team: self._presence.in_team(team)})
            peers = [peer for peer in self._peers if peer.cards and team in peer.reader.roles]
            post((peer, message) for peer in self._admitted(peers))

    def _tick(self) -> None:
        self._admitted(list(self._peers))
        self._show_viewers(self._presence.tick())
        if time.monotonic() >= self._beat_at:
            self._beat_at = time.monotonic() + BEAT_SECONDS
            beat = encode("beat")
            post((peer, beat) for peer in self._peers)

    def _admitted(self, peers: Collection[Peer]) -> list[Peer]:
        """Those that may still be told things. The others are closed."""
        closing = rights.lapsed(peers) if peers else {}
        self._close(closing)
        return [peer for peer in peers if peer not in closing]

    def _close(self, closing: dict[Peer, Close]) -> None:
        for peer in closing:
            self._forget(peer)
        post(closing.items())

    def _forget(self, peer: Peer) -> None:
        self._peers.discard(peer)
        self._presence.look_away(peer)


follower = Follower()
