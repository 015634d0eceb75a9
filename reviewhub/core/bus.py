"""Notifications between processes. Any may be lost, so listeners also read the database."""

import json
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import astuple, dataclass, replace

from django.db import connection

from reviewhub.core.bus_backends import HINTS, TRAIL_GREW, backend

logger = logging.getLogger(__name__)

BATCH_SECONDS = 0.05
SHORTEST_BATCH_SECONDS = 0.01
SLOW_POLL_SECONDS = 2.0
RECONNECT_SECONDS = 0.25
# A NOTIFY holds under 8,000 bytes, and JSON may spend twelve on one character.
PIECE_CHARACTERS = 500
PAYLOAD_BYTES = 7900


@dataclass(frozen=True)
class Hint:
    """A thread "moved", or streamed a piece of "text" that starts at `offset` characters.

    Any other kind is passed on as it is.
    """

    thread: str
    kind: str
    text: str = ""
    offset: int = 0
    node: str = ""  # whose model call the text comes from
    after: int = 0  # the thread's newest checkpoint while the text streams
    call: str = ""  # that call's "checkpoint/path" in the ledger, if its result will be this text


def hint(
    thread: str,
    kind: str,
    text: str = "",
    offset: int = 0,
    node: str = "",
    after: int = 0,
    call: str = "",
) -> None:
    """Tell open pages and event streams about a thread. Never blocks or raises."""
    _outbox.put(Hint(thread, kind, text, offset, node, after, call))


class _Outbox:
    """Sends hints in batches from a thread of its own, and drops the oldest when it lags."""

    def __init__(self) -> None:
        self._hints: deque[Hint] = deque(maxlen=20_000)
        self._filled = threading.Event()
        self._urgent = threading.Event()
        self._started = threading.Lock()

    def put(self, item: Hint) -> None:
        self._hints.append(item)
        if item.kind == "text" and item.offset == 0:  # somebody is waiting for a reply to begin
            self._urgent.set()
        self._filled.set()
        if self._started.acquire(blocking=False):
            try:
                threading.Thread(target=self._run, name="hints", daemon=True).start()
            except RuntimeError:  # out of threads, or the interpreter is exiting
                self._started.release()

    def _run(self) -> None:
        while self._filled.wait():
            self._filled.clear()
            self._urgent.clear()
            batch = [self._hints.popleft() for _ in range(len(self._hints))]
            try:
                if batch:
                    backend().send(list(_payloads(_merged(batch))))
            except Exception as error:
                logger.debug("Dropped %d hints: %s", len(batch), error)
            time.sleep(SHORTEST_BATCH_SECONDS)
            self._urgent.wait(BATCH_SECONDS - SHORTEST_BATCH_SECONDS)


_outbox = _Outbox()


def _merged(batch: list[Hint]) -> list[Hint]:
    """Join a thread's adjoining pieces of text and drop its repeats, keeping its order."""
    threads: dict[str, list[Hint]] = {}
    for item in batch:
        kept = threads.setdefault(item.thread, [])
        last = kept[-1] if kept else None
        streaming = last and last.kind == item.kind == "text" and last.call == item.call
        if last and streaming and last.offset + len(last.text) == item.offset:
            kept[-1] = replace(last, text=last.text + item.text)
        elif item != last:
            kept.append(item)
    return [item for kept in threads.values() for item in kept]


def _pieces(item: Hint) -> Iterator[Hint]:
    if item.kind != "text":
        yield item
        return
    for start in range(0, len(item.text) or 1, PIECE_CHARACTERS):
        text = item.text[start : start + PIECE_CHARACTERS]
        yield replace(item, text=text, offset=item.offset + start)


def _payloads(batch: list[Hint]) -> Iterator[str]:
    """Lines of JSON, packed into as few payloads as will hold them."""
    payload = ""
    for item in batch:
        for piece in _pieces(item):
            line = json.dumps(astuple(piece))
            if len(line) >= PAYLOAD_BYTES:
                continue
            if payload and len(payload) + len(line) >= PAYLOAD_BYTES:
                yield payload
                payload = ""
            payload += line + "\n"
    yield payload


class Listener:
    """Calls back, on its own thread, when the audit trail may have grown and with each hint.

    `on_trail` is also called on connecting and on a slow poll, so a lost message only delays.
    """

    def __init__(
        self, on_trail: Callable[[], None], on_hint: Callable[[Hint], None] | None = None
    ) -> None:
        self._on_trail = on_trail
        self._on_hint = on_hint
        self._stopping = threading.Event()
        self._tried = threading.Event()
        self._thread = threading.Thread(target=self._run, name="listener", daemon=True)

    def start(self) -> None:
        self._thread.start()
        self._tried.wait(1)  # so that a hint sent straight after this call is heard

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(10)

    def _run(self) -> None:
        lost = False
        while not self._stopping.is_set():
            try:
                with closing(backend().listen(hints=self._on_hint is not None)) as batches:
                    poll_at = 0.0
                    for batch in batches:
                        lost = False
                        self._tried.set()
                        if self._stopping.is_set():
                            break
                        if time.monotonic() >= poll_at:
                            poll_at = time.monotonic() + SLOW_POLL_SECONDS
                            batch = [*batch, TRAIL_GREW]
                        self._deliver(batch)
            except Exception as error:
                if not lost:
                    logger.warning("Lost the database while listening, will retry: %s", error)
                lost = True
                self._tried.set()
                self._stopping.wait(RECONNECT_SECONDS)
        connection.close()  # a callback may have opened one on this thread

    def _deliver(self, batch: list[tuple[str, str]]) -> None:
        if TRAIL_GREW in batch:
            _call(self._on_trail)
        for channel, payload in batch:
            if channel == HINTS and self._on_hint:
                for line in payload.splitlines():
                    _call(self._on_hint, Hint(*json.loads(line)))


def _call(callback: Callable[..., None], *arguments: object) -> None:
    try:
        callback(*arguments)
    except Exception:
        logger.exception("A listener's callback failed")
