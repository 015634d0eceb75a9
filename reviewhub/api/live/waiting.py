"""`?wait=`: putting off the reply until a thread waits or ends."""

import time
from contextlib import suppress
from functools import partial

from django.db import InterfaceError, OperationalError

from reviewhub.accounts.models import User
from reviewhub.api.common import Caller
from reviewhub.api.live.deferred import deferred_reply_of
from reviewhub.api.live.watcher import in_worker, watcher
from reviewhub.threads.models import Status, Thread

LONGEST_WAIT = 300  # seconds. deploy/nginx.conf allows a little more
_BUSY = (Status.QUEUED, Status.RUNNING)


def put_off(request: Caller, thread: Thread, seconds: float) -> bool:
    """If True, what the view returns is dropped, and it gets the request again later."""
    deferred = deferred_reply_of(request)
    if not deferred or thread.status not in _BUSY or time.monotonic() >= deferred.arrived + seconds:
        return False
    watcher.require_room(request.auth)
    deferred.ask_again_after = partial(
        _until_at_rest, request.auth, thread, deferred.arrived + seconds
    )
    return True


async def _until_at_rest(user: User, thread: Thread, deadline: float) -> None:
    is_busy = Thread.objects.filter(pk=thread.pk, status__in=_BUSY).exists
    # An outage ends the wait, and the view then reports it as it would any other.
    outage = suppress(OperationalError, InterfaceError)
    with watcher.watching(user, thread.public_id) as watch, outage:
        while (left := deadline - time.monotonic()) > 0:
            if watch.moved:
                watch.moved = False
                if not await in_worker(is_busy):
                    return
            await watch.wait(left)
