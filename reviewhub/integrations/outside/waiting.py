"""Waiting for a decision without holding a thread or a database connection.

One listener in each web process wakes the requests whose calls have been decided.
"""

import asyncio
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from django.db import InterfaceError, OperationalError
from django.utils import timezone

from reviewhub.core import bus, db
from reviewhub.integrations.outside.actions import refresh
from reviewhub.integrations.outside.models import OutsideCall
from reviewhub.refusals import TooMany

log = logging.getLogger(__name__)

T = TypeVar("T")
HungUp = asyncio.Future[Any]  # done once the client has closed its connection

MOST_WAITING = 2000  # for one program, in one web process
_REST_SECONDS = 0.02  # between checks, so that a busy trail cannot take over the process

in_worker = db.Workers("outside").run
_waiting: dict[Callable[[], object], int] = {}  # how to wake a request, and its call's id
_by_program: Counter[int] = Counter()
_listening = threading.Lock()  # taken for good by whoever starts the listener


async def decision(call: OutsideCall, seconds: float, hung_up: HungUp) -> OutsideCall:
    """The call once it is decided, or as it stands after `seconds` or when the client has gone."""
    program = call.program_id
    if call.pending and _by_program[program] >= MOST_WAITING:
        raise TooMany(f"One program may have {MOST_WAITING} connections waiting.")
    loop, woken = asyncio.get_running_loop(), asyncio.Event()
    until = loop.time() + seconds
    hung_up.add_done_callback(lambda _: woken.set())
    # Register first and read second, so that a decision between the two is not missed.
    _waiting[wake := partial(loop.call_soon_threadsafe, woken.set)] = call.pk
    _by_program[program] += 1
    try:
        while call.pending:
            woken.clear()
            call = await in_worker(_listen_and_refresh, call)
            left = until - loop.time()
            if not call.pending or left <= 0 or hung_up.done():
                break
            to_deadline = max((call.deadline - timezone.now()).total_seconds(), 0.05)
            with suppress(TimeoutError):
                await asyncio.wait_for(woken.wait(), min(left, to_deadline))
    finally:
        del _waiting[wake]
        _by_program[program] -= 1
    return call


def _listen_and_refresh(call: OutsideCall) -> OutsideCall:
    if _listening.acquire(blocking=False):
        bus.Listener(_wake_the_decided).start()
    return refresh(call)


def _wake_the_decided() -> None:
    waiting = _waiting.copy()  # the event loop changes it meanwhile
    if not waiting:
        return
    calls = OutsideCall.objects
    try:
        # In this order, so that a call that is settled between the two queries is also woken.
        due = set(calls.due().values_list("pk", flat=True))
        undecided = set(calls.pending().values_list("pk", flat=True)) - due
    except (OperationalError, InterfaceError) as error:
        log.debug("Waiting agents will be looked at when the database is back: %s", error)
        return
    finally:
        db.release()
    for wake, pk in waiting.items():
        if pk not in undecided:
            wake()
    time.sleep(_REST_SECONDS)
