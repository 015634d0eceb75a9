"""Stopping a thread, for now or for good, and setting a failed one going again."""

from contextlib import suppress

from django.db.models import Case, Value, When
from django.utils import timezone

from reviewhub.accounts.models import User
from reviewhub.approvals.actions import cancel_requests
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.audit import trail
from reviewhub.refusals import Conflict, NotFound
from reviewhub.runner.catalog import agent_of, catalog
from reviewhub.runner.engines import engine_for
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.errors import Denied, StateError
from reviewhub.runtime.definitions.graph import Graph
from reviewhub.runtime.definitions.loader import TOOLBOX
from reviewhub.runtime.gate.steering import stopped_by
from reviewhub.runtime.storage.records import FINISHED
from reviewhub.threads.access import require_member
from reviewhub.threads.models import Status, StopNotice, Thread
from reviewhub.threads.store import ThreadStore
from reviewhub.threads.waking import enqueue

ENDING_FIELDS = ("status", "error", "note", "wake_at", "updated_at", "agent_version")


def locked(user: User, thread: Thread) -> Thread:
    """The thread as it stands, locked, for someone who may act on it."""
    require_member(user, thread)
    rows = Thread.objects.select_for_update(no_key=True, of=["self"]).select_related("team")
    if found := rows.filter(pk=thread.pk).first():
        return found
    raise NotFound(f"The thread {thread.public_id} has just been pruned.")


def cancel_thread(user: User, thread: Thread) -> Thread:
    """Nothing more starts. A tool that is running is not killed, and its ending is still noted."""
    catalog()  # reading the agent files can take seconds, so not while holding the locks
    with trail.action():
        thread = locked(user, thread)
        if thread.status == Status.CANCELLED:
            return thread
        if thread.status == Status.DONE:
            raise Conflict("The thread has already finished.")
        message = f"Cancelled by {user.username}."
        return _cancel(user.actor, thread, message, "The thread was cancelled.")


def withdraw_unbegun(by: Actor, thread: Thread) -> bool:
    """Cancel a toolbox's call that its client has given up on, unless its tool has started.

    Part of an action that holds the thread's lock.
    """
    if thread.calls.filter(kind="tool", path="0", attempts__gt=0).exists():
        return False
    why = "Its client gave up waiting."
    _cancel(by, thread, why, why)
    return True


def refuse_for_a_toolbox(thread: Thread) -> None:
    if thread.engine == TOOLBOX:
        raise Conflict("This thread is one call to a toolbox. Only its client can make another.")


def stop_after_denial(user: User, request: ApprovalRequest) -> None:
    """The second half of Deny and stop, inside the transaction of the denial."""
    assert request.thread
    message, told_to_model = stopped_by(user.username, request.tool, request.reason)
    thread = _cancel(user.actor, locked(user, request.thread), message, told_to_model)
    store = ThreadStore(thread)
    for call in store.find_calls("c.id = %s AND c.status = 'cancelled'", [request.call_id]):
        call.status, call.author, call.notes.reason = "denied", user.actor, request.reason
        call.result, call.finished_after = str(Denied(request.reason, _by=user.actor)), thread.tip
        store.save_call(call)


def _cancel(by: Actor, thread: Thread, message: str, told_to_model: str) -> Thread:
    store = ThreadStore(thread)
    # A thread can be cancelled even if its agent is gone, or its state takes nothing more.
    with suppress(Conflict, StateError), store.transaction():
        agent = agent_of(thread)
        engine_for(agent).abandon(store, agent.target, told_to_model)
    with suppress(Conflict):
        _leave_stop_notice(thread, message)
    thread.epoch += 1
    end_thread(by, thread, Status.CANCELLED, message)
    thread.save(update_fields=["epoch", *ENDING_FIELDS])
    return thread


def _leave_stop_notice(thread: Thread, reason: str) -> None:
    graph = agent_of(thread).target
    if isinstance(graph, Graph) and any(hook.event == "on_stop" for hook in graph._hooks):
        StopNotice.objects.create(thread=thread, checkpoint=thread.head, reason=reason)


def end_thread(actor: Actor, thread: Thread, status: str, message: str) -> None:
    """Part of an action that holds the thread's lock, and that then saves `ENDING_FIELDS`."""
    thread.status, thread.error, thread.updated_at = status, message, timezone.now()
    thread.note, thread.wake_at = "", None
    if status != Status.DONE:
        why = "The thread failed." if status == Status.FAILED else "The thread was cancelled."
        cancel_requests(actor, thread.requests.all(), why)
    if status == Status.CANCELLED:
        abandon_calls(thread)
    detail = {"reason": message} if message else {}
    trail.record(actor, Action(f"thread.{status}"), **thread.about, detail=detail)


def abandon_calls(thread: Thread) -> None:
    open_attempt = When(kind="tool", status__in=["running", "unknown"], then=Value("unknown"))
    thread.calls.exclude(status__in=FINISHED).update(
        status=Case(open_attempt, default=Value("cancelled"))
    )


@trail.action()
def pause_thread(user: User, thread: Thread) -> Thread:
    """Stop it at a breakpoint before its next node."""
    thread = locked(user, thread)
    if not thread.active:
        raise Conflict(f"The thread is {thread.status}, so there is nothing to pause.")
    if not thread.pause_requested:
        thread.pause_requested = True
        thread.save(update_fields=["pause_requested"])
        trail.record(user.actor, Action.THREAD_PAUSED, **thread.about)
    return thread


@trail.action()
def retry_thread(user: User, thread: Thread) -> Thread:
    """Run the failed node again. The calls that it had finished come from the ledger."""
    thread = locked(user, thread)
    if thread.status != Status.FAILED:
        raise Conflict(f"Only a failed thread can be retried, and this one is {thread.status}.")
    refuse_for_a_toolbox(thread)
    requeue(thread)
    trail.record(user.actor, Action.THREAD_RETRIED, **thread.about)
    return thread


def requeue(thread: Thread, author: User | None = None) -> None:
    thread.status, thread.error, thread.pause_requested = Status.QUEUED, "", False
    thread.updated_at, thread.decided = timezone.now(), False
    thread.authors = sorted({*thread.authors, *([author.pk] if author else ())})
    thread.save(
        update_fields=["status", "error", "pause_requested", "updated_at", "decided", "authors"]
    )
    enqueue(thread)
