"""Forks and state edits. Both add to history, and neither changes it."""

import time
from typing import Any

from django.db import transaction

from reviewhub.accounts import access
from reviewhub.accounts.models import Role, User
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.audit import trail
from reviewhub.refusals import Conflict
from reviewhub.runner import breakpoint_cards, given_values
from reviewhub.runner.actions.ending import locked, refuse_for_a_toolbox
from reviewhub.runner.actions.starting import create
from reviewhub.runner.catalog import agent_of
from reviewhub.runner.engines import engine_for
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.definitions.loader import Offered
from reviewhub.threads.history import checkpoint_of
from reviewhub.threads.models import Status, Thread
from reviewhub.threads.store import ThreadStore
from reviewhub.threads.waking import wake

_TRAIL_CHARACTERS = 20_000
_MOST_TRIES = 100
_SECONDS_BETWEEN_TRIES = 0.05


def fork_thread(
    user: User,
    source: Thread,
    checkpoint: object,
    update: Any = None,
    replace: Any = None,
    public_id: Any = None,
) -> Thread:
    """A new thread from a checkpoint. `update` passes through the reducers; `replace` does not."""
    access.require(user, source.team, Role.LEAD)
    refuse_for_a_toolbox(source)
    agent = agent_of(source)
    at = checkpoint_of(source, checkpoint)
    codec.check_input([update, replace], "The change")
    with transaction.atomic():
        source = locked(user, source)  # with every secret that the checkpoint can hold
    inherited = [
        "agent",
        "agent_source",
        "engine",
        "scripted",
        "team_id",
        "family",
        "definitions",
        "secret_values",
        "context",
        "given_secrets",
        "on_behalf_of",
    ]
    thread = Thread(
        **{name: getattr(source, name) for name in inherited},
        agent_version=agent.version,
        authors=sorted({*source.authors, user.pk}),
        forked_from=source,
        forked_at=at.pk,
        branched=True,
    )

    def begin(store: ThreadStore) -> None:
        # From here on the source looks out for this branch's calls before it starts its own.
        Thread.objects.filter(pk=locked(user, source).pk).update(branched=True)
        owner = ThreadStore(at.thread)
        engine_for(agent).fork(store, owner, agent.target, store.checkpoint(at.pk), update, replace)
        detail: dict[str, Any] = {
            "from": source.public_id,
            "checkpoint": str(at.pk),
            "node": at.node,
        }
        detail["model"] = given_values.model_of(agent, store)
        detail |= _given(agent, store, update=update, replace=replace, context=thread.context)
        if thread.on_behalf_of:
            detail["on_behalf_of"] = thread.on_behalf_of
        trail.record(user.actor, Action.THREAD_FORKED, **thread.about, detail=detail)

    return create(user, thread, public_id, [source.pk, at.pk, update, replace], begin)


def edit_state(user: User, thread: Thread, update: Any = None, replace: Any = None) -> Thread:
    """Change the state of a thread that stands at a breakpoint. It goes on once that is allowed."""
    access.require(user, thread.team, Role.LEAD)
    agent = agent_of(thread)
    codec.check_input([update, replace], "The change")
    for _ in range(_MOST_TRIES):
        with trail.action():
            thread = locked(user, thread)
            held = breakpoint_cards.pending_card(thread)
            # An earlier edit may have woken the thread, for a runner to find the next node.
            rerouting = held is not None and breakpoint_cards.names_no_node(held)
            no_runner_yet = rerouting and thread.status == Status.QUEUED
            if held and (thread.status == Status.WAITING or no_runner_yet):
                _edit(user, thread, agent, held, update, replace)
                return thread
        if not rerouting:
            break
        # A runner has the thread, and will park it at the same breakpoint in a moment.
        time.sleep(_SECONDS_BETWEEN_TRIES)
    raise Conflict("State can be changed only at a breakpoint. Pause the thread, or fork it.")


def _edit(
    user: User, thread: Thread, agent: Offered, held: ApprovalRequest, update: Any, replace: Any
) -> None:
    store = ThreadStore(thread)
    with store.transaction():
        (breakpoint_call,) = store.find_calls("c.id = %s", [held.call_id])
        reroutes = engine_for(agent).edit(store, agent.target, breakpoint_call, update, replace)
    thread.authors = sorted({*thread.authors, user.pk})
    thread.save(update_fields=["authors"])
    detail = {"checkpoint": str(thread.tip), **_given(agent, store, update=update, replace=replace)}
    trail.record(user.actor, Action.THREAD_EDITED, **thread.about, detail=detail)
    if reroutes or breakpoint_cards.names_no_node(held):
        breakpoint_cards.name_no_node(store, held)
        wake(thread.pk, decided=True)
    else:
        breakpoint_cards.name_next_node(store, held, breakpoint_call)


def _given(agent: Offered, store: ThreadStore, **parts: Any) -> dict[str, Any]:
    filled = {name: value for name, value in parts.items() if value}
    return given_values.for_trail(agent, store, filled, _TRAIL_CHARACTERS) if filled else {}
