"""Reading a thread's past, forks included. What is returned for showing is masked."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from django.db.models import Q, QuerySet, Sum

from reviewhub.core import sizes
from reviewhub.refusals import NotFound
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.storage import records
from reviewhub.runtime.storage.changes import merged_writes
from reviewhub.runtime.storage.frames import state_at
from reviewhub.runtime.storage.state import visible
from reviewhub.threads.models import Call, Checkpoint, Thread
from reviewhub.threads.store import ThreadStore

_CHECKPOINT_BATCH_BYTES = 8 * 1024 * 1024


def state_of(thread: Thread, checkpoint: int | None = None) -> dict[str, Any]:
    """The state at a checkpoint; by default the outermost graph's newest."""
    state = visible(state_at(ThreadStore(thread), checkpoint or thread.head))
    return dict(thread.mask(state))


def writes_of(thread: Thread, checkpoint: Checkpoint) -> dict[str, Any]:
    state = partial(state_at, ThreadStore(thread), checkpoint.pk)
    return dict(thread.mask(visible(merged_writes(codec.decode(checkpoint.change), state))))


def secrets_of(threads: Iterable[Thread]) -> Secrets:
    """For showing several branches together: one may hold what only another knows is secret."""
    return Secrets(pair for thread in threads for pair in thread.secret_values)


def querysets_of(
    thread: Thread, *, before: int | None = None, after: int = 0
) -> Iterator[QuerySet[Checkpoint]]:
    """Its own checkpoints, and then those that it shares with each ancestor."""
    for owner, last in thread.lineage():
        upto = last if before is None else min(last, before - 1)
        if upto <= after:
            return
        yield Checkpoint.objects.filter(thread=owner, pk__gt=after, pk__lte=upto).defer("snapshot")


def checkpoints_of(
    thread: Thread, *, before: int | None = None, after: int = 0, limit: int, changes: bool = True
) -> list[Checkpoint]:
    """Newest first, going on into the past that a fork shares. Changes can be large."""
    found: list[Checkpoint] = []
    for rows in querysets_of(thread, before=before, after=after):
        found += (rows if changes else rows.defer("change")).order_by("-pk")[: limit - len(found)]
        if len(found) == limit:
            break
    return found


def checkpoints_after(
    thread: Thread, after: int, *, limit: int, changes: bool = True
) -> list[Checkpoint]:
    """Oldest first."""
    found: list[Checkpoint] = []
    for rows in reversed(list(querysets_of(thread, after=after))):
        found += (rows if changes else rows.defer("change")).order_by("pk")[: limit - len(found)]
    return found


def with_changes(checkpoints: Sequence[Checkpoint]) -> Iterator[list[Checkpoint]]:
    """Load these checkpoints again with their changes, in batches of a bounded size.

    The arguments and results of their calls count towards that size.
    """
    rows = Checkpoint.objects.defer("snapshot")
    keys = [each.pk for each in checkpoints]
    changed = dict(rows.filter(pk__in=keys).values_list("pk", sizes.StoredBytes("change")))
    calls = Call.objects.filter(
        thread__in={each.thread_id for each in checkpoints},
        checkpoint__in={each.base for each in checkpoints if each.base},
    )
    size = Sum(sizes.StoredBytes("arguments", "result"))
    called = dict(calls.values_list("checkpoint").annotate(size=size))
    sized = ((c.pk, changed.get(c.pk, 0) + called.get(c.base or 0, 0)) for c in checkpoints)
    for batch in sizes.group_by_size(sized, _CHECKPOINT_BATCH_BYTES):
        found = rows.in_bulk(batch)
        yield [found[key] for key in batch if key in found]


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
    """For each checkpoint's id, the calls made on the way to it from its base. Not masked."""
    # Entering a subgraph happens within a node, whose calls wait for that node's own checkpoint.
    places = {(c.thread_id, c.base): c.pk for c in checkpoints if c.base and c.kind != "enter"}
    return _calls_from(thread, places)


def calls_under_way(thread: Thread) -> list[records.Call]:
    """The calls of the nodes that have not reached their checkpoint, at any depth. Not masked."""
    return _calls_from(thread, {(thread.pk, thread.head): 0})[0]


def _calls_from(
    thread: Thread, places: dict[tuple[int, int], int]
) -> dict[int, list[records.Call]]:
    """`places` maps an owning thread and a checkpoint to the key that its calls are put under."""
    store = ThreadStore(thread)
    found: dict[int, list[records.Call]] = defaultdict(list)
    while places:
        by_owner = defaultdict(list)
        for owner, base in places:
            by_owner[owner].append(base)
        deeper = {}
        for owner, bases in by_owner.items():
            where = f"c.thread_id = %s AND c.checkpoint IN ({', '.join(['%s'] * len(bases))})"
            for call in store.find_calls(where, [owner, *bases]):
                key = places[owner, call.checkpoint]
                found[key].append(call)
                if call.notes.head and call.status != "done":  # a subgraph that stopped short
                    deeper[owner, call.notes.head] = key
        places = deeper
    return found


def ledger_of(thread: Thread, since: int = 0) -> QuerySet[Call]:
    """The rows of the calls in its history that had not finished before a checkpoint was made."""
    ours = Q(thread=thread)
    for owner, last in thread.lineage():
        if owner is not thread:
            ours |= Q(thread=owner, finished_after__lt=last)
    return Call.objects.filter(ours).exclude(finished_after__lt=since)


def read_calls(thread: Thread, ids: Iterable[int]) -> list[records.Call]:
    """Those entries with their results, oldest first. Not masked."""
    ids = list(ids)
    where = f"c.id IN ({', '.join(['%s'] * len(ids))})"
    return ThreadStore(thread).find_calls(where, ids) if ids else []
