"""Reading a thread's past, forks included. What is returned for showing is masked."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Any

from reviewhub.refusals import NotFound
from reviewhub.runtime import changes, codec, records
from reviewhub.runtime.frames import state_at
from reviewhub.runtime.state import visible
from reviewhub.threads.models import Checkpoint, Thread
from reviewhub.threads.store import ThreadStore


def state_of(thread: Thread, checkpoint: int | None = None) -> dict[str, Any]:
    """The state at a checkpoint; by default the outermost graph's newest."""
    state = visible(state_at(ThreadStore(thread), checkpoint or thread.head))
    return dict(thread.mask(state))


def writes_of(thread: Thread, checkpoint: Checkpoint) -> dict[str, Any]:
    state = partial(state_at, ThreadStore(thread), checkpoint.pk)
    return dict(thread.mask(visible(changes.merged_writes(codec.decode(checkpoint.change), state))))


def checkpoints_of(thread: Thread, *, before: int | None = None, limit: int) -> list[Checkpoint]:
    """Newest first, going on into the past that a fork shares."""
    found: list[Checkpoint] = []
    for owner, last in thread.lineage():
        upto = last if before is None else min(last, before - 1)
        rows = Checkpoint.objects.filter(thread=owner, pk__lte=upto).defer("snapshot")
        found += rows.order_by("-pk")[: limit - len(found)]
        if len(found) == limit:
            break
    return found


def checkpoint_of(thread: Thread, id: object) -> Checkpoint:
    text = str(id)
    if text.isascii() and text.isdecimal() and len(text) < 19:
        for found in checkpoints_of(thread, before=int(text) + 1, limit=1):
            if found.pk == int(text):
                return found
    raise NotFound(f"The thread {thread.public_id} has no checkpoint {text[:40]!r}.")


def calls_behind(
    thread: Thread, checkpoints: Iterable[Checkpoint]
) -> dict[int, list[records.Call]]:
    """For each checkpoint's id, the calls made by the node that led to it. Not masked."""
    wanted = {(c.thread_id, c.base): c.pk for c in checkpoints if c.kind in ("node", "close")}
    by_owner = defaultdict(list)
    for owner, base in wanted:
        by_owner[owner].append(base)
    found: dict[int, list[records.Call]] = defaultdict(list)
    for owner, bases in by_owner.items():
        where = f"c.thread_id = %s AND c.checkpoint IN ({', '.join(['%s'] * len(bases))})"
        for call in ThreadStore(thread).find_calls(where, [owner, *bases]):
            found[wanted[owner, call.checkpoint]].append(call)
    return found


def calls_under_way(thread: Thread) -> list[records.Call]:
    """The calls of the nodes that have not reached their checkpoint, at any depth. Not masked."""
    store = ThreadStore(thread)
    found: list[records.Call] = []
    heads = [thread.head]
    while heads:
        calls = list(store.calls(heads.pop(0)).values())
        heads += [c.notes["head"] for c in calls if "head" in c.notes and c.status != "done"]
        found += calls
    return found
