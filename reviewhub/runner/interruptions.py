"""Model calls whose thread is cancelled or taken over: ending their streams, and counting them."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import F

from reviewhub.audit import trail
from reviewhub.runtime.basics.actors import RUNNER
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.execution.work import ThreadWork
from reviewhub.runtime.models.hangup import Hangup
from reviewhub.threads.models import Thread

_open: dict[Hangup, tuple[int, int]] = {}  # this process's model calls: each one's thread and epoch


@contextmanager
def watched(thread: Thread) -> Iterator[None]:
    """Surrounds a model call, so that `close_unwanted_streams` can end it."""
    hangup = Hangup()
    _open[hangup] = (thread.pk, thread.epoch)
    try:
        with hangup.in_use():
            yield
    finally:
        del _open[hangup]


def close_unwanted_streams() -> None:
    """A cancel comes from another process, and shows only as a higher epoch in the database."""
    if calls := _open.copy():
        threads = Thread.objects.filter(pk__in={pk for pk, _ in calls.values()})
        epochs = dict(threads.values_list("pk", "epoch"))
        for hangup, (pk, epoch) in calls.items():
            if epochs.get(pk) != epoch:
                hangup.request()


def record_interrupted(row: Thread, work: ThreadWork) -> None:
    """Store the tokens and the server tools of a runner that can commit nothing more."""
    stored = vars(row.usage)
    used = {name: count - stored[name] for name, count in vars(work.thread.usage).items()}
    server_calls = work.uncommitted(Action.CALL_UNGATED)
    if not (any(used.values()) or server_calls):
        return
    with trail.action():
        sums = {name: F(name) + count for name, count in used.items()}
        if not Thread.objects.filter(pk=row.pk).update(**sums):
            return  # it has been pruned
        for call, actor, detail in server_calls:
            shown = work.thread.secrets.mask(detail)
            trail.record(actor, Action.CALL_UNGATED, **row.about, tool=call.name, detail=shown)
        # Insights counts a thread's tokens at its next event, and no other may follow.
        tokens = {name: used[name] for name in ("input_tokens", "output_tokens")}
        trail.record(RUNNER, Action.CALL_INTERRUPTED, **row.about, detail=tokens)
