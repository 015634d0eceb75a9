"""Sending a thread a value that its `wait_for` takes, now or later."""

from typing import Any

from reviewhub.accounts.models import User
from reviewhub.audit import trail
from reviewhub.refusals import Conflict, TooMany
from reviewhub.runner import given_values
from reviewhub.runner.actions.ending import locked
from reviewhub.runner.catalog import catalog
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.names import check_signal_name
from reviewhub.runtime.definitions.loader import OWN_ENGINES
from reviewhub.threads.files import ThreadFiles
from reviewhub.threads.models import Status, Thread
from reviewhub.threads.store import ThreadStore
from reviewhub.threads.waking import wake

_MOST_KEPT = 1000


@trail.action()
def send_signal(user: User, thread: Thread, name: str, value: Any = None) -> Thread:
    """A failed thread keeps it too, since it can be retried."""
    thread = locked(user, thread)
    check_signal_name(name)
    with ThreadFiles(thread).saving():
        codec.check_input(value, "The value")
    if thread.engine not in OWN_ENGINES:
        raise Conflict(f"{thread.agent} is a hosted graph, which cannot wait for a signal.")
    if thread.status in (Status.DONE, Status.CANCELLED):
        raise Conflict(f"The thread is {thread.status}, so it takes no signal.")
    if thread.signals.count() >= _MOST_KEPT:
        raise TooMany(f"The thread has {_MOST_KEPT:,} signals that it has not taken yet.")
    thread.signals.create(name=name, value=value, sender=codec.fields(user.actor))
    # A signal is input, so its sender may not approve what follows where self-approval is barred.
    thread.authors = sorted({*thread.authors, user.pk})
    thread.save(update_fields=["authors"])
    agent = catalog().agents.get(thread.agent)
    detail = {"name": name, **given_values.for_trail(agent, ThreadStore(thread), {"value": value})}
    trail.record(user.actor, Action.THREAD_SIGNALLED, **thread.about, detail=detail)
    # Waking runs a node's plain code again, so a thread that waits for something else is left be.
    awaited = thread.calls.filter(kind="signal", name=name, status="waiting")
    if thread.status == Status.RUNNING or awaited.exists():
        wake(thread.pk)
        thread.refresh_from_db(fields=["status", "wake_at", "updated_at"])
    return thread
