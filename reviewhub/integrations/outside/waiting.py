"""Waiting for a decision, with no thread and no connection: one listener serves the process."""

import asyncio
import logging
import threading
import time
from collections import Counter
from functools import cache

from django.db import InterfaceError, OperationalError
from django.utils import timezone

from reviewhub.core import bus, db
from reviewhub.integrations.outside.actions import review
from reviewhub.integrations.outside.models import OutsideCall
from reviewhub.integrations.outside.serving import work
from reviewhub.refusals import TooMany

log = logging.getLogger(__name__)

MOST_WAITING = 2000  # for one program, in one web process
_REST_SECONDS = 0.02  # between looks, so that a busy trail costs a bounded share of the process

_waiting: dict["asyncio.Future[None]", int] = {}
_by_program: Counter[int] = Counter()
_starting = threading.Lock()


async def decision(call: OutsideCall, seconds: float, gone: "asyncio.Future[None]") -> OutsideCall:
    """The call once it is decided, or as it stands after `seconds` or when the client has gone."""
    program = call.program_id
    if call.pending and _by_program[program] >= MOST_WAITING:
        raise TooMany(f"One program may have {MOST_WAITING} connections waiting.")
    loop = asyncio.get_running_loop()
    until = loop.time() + seconds
    _by_program[program] += 1
    try:
        while call.pending:
            # Listen and then look, so that a decision between the two is not missed.
            _waiting[woken := loop.create_future()] = call.pk
            try:
                call = await work(_look, call)
                left = until - loop.time()
                if not call.pending or left <= 0 or gone.done():
                    break
                to_deadline = max((call.deadline - timezone.now()).total_seconds(), 0.05)
                await asyncio.wait(
                    [woken, gone], timeout=min(left, to_deadline), return_when="FIRST_COMPLETED"
                )
            finally:
                del _waiting[woken]
    finally:
        _by_program[program] -= 1
    return call


def _look(call: OutsideCall) -> OutsideCall:
    with _starting:
        _listener()
    return review(call)


@cache
def _listener() -> bus.Listener:
    listener = bus.Listener(_wake_the_decided)
    listener.start()
    return listener


def _wake_the_decided(topic: str) -> None:
    waiting = _waiting.copy()  # the event loop changes it meanwhile
    if topic != "trail" or not waiting:
        return
    calls = OutsideCall.objects
    try:
        # In this order: one that is passed on between the two queries is missing from the second.
        due = set(calls.due().values_list("pk", flat=True))
        undecided = set(calls.pending().values_list("pk", flat=True)) - due
    except (OperationalError, InterfaceError) as error:
        log.debug("Waiting agents will be looked at when the database is back: %s", error)
        return
    finally:
        db.release()
    for woken, pk in waiting.items():
        if pk not in undecided:
            woken.get_loop().call_soon_threadsafe(_wake, woken)
    time.sleep(_REST_SECONDS)


def _wake(woken: "asyncio.Future[None]") -> None:
    if not woken.done():
        woken.set_result(None)
