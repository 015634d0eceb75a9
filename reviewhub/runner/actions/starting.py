"""Giving a thread its input: the first, or the next."""

import re
import secrets
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import IntegrityError
from django.utils import timezone

from reviewhub.accounts import access
from reviewhub.accounts.models import Team, User
from reviewhub.audit import trail
from reviewhub.refusals import Conflict, Forbidden, Invalid, TooMany
from reviewhub.runner.actions.ending import abandon_calls, locked, requeue
from reviewhub.runner.catalog import agent_named, agent_of
from reviewhub.runner.clients import will_be_scripted
from reviewhub.runner.engines import engine_for
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.definitions.agent import Agent
from reviewhub.threads.models import Thread
from reviewhub.threads.store import ThreadStore
from reviewhub.threads.waking import enqueue

ID = re.compile(r"\w[\w.:@+=~-]{0,199}")
ID_RULE = "up to 200 letters, digits and _ . : @ + = ~ -, and begins with a letter or digit"
# Built once, since every start runs it.
_START_TIMES = Thread.objects.order_by("-pk").values_list("created_at", flat=True)


def start_thread(
    user: User, agent: str, input: Any, team: Team | str | None = None, public_id: Any = None
) -> Thread:
    """Start an agent. Asking for the same thing under the same id again returns the same thread."""
    team = _team(user, team)
    offered = agent_named(agent)
    codec.check_input(input, "The input")
    thread = Thread(
        agent=offered.name,
        agent_version=offered.version,
        engine=offered.engine,
        scripted=will_be_scripted(offered.name),
        team=team,
        authors=[user.pk],
        family=secrets.token_hex(16),
    )

    def begin(store: ThreadStore) -> None:
        engine_for(offered).start(offered, store, input)
        if isinstance(offered.target, Agent):
            store.definition(offered.name, offered.target._definition(settings.REVIEWHUB_MODEL))
        # Not the input: it may hold a secret that is not known to be one until a tool takes it.
        detail = {"agent_version": offered.version, "scripted": thread.scripted}
        trail.record(user.actor, Action.THREAD_STARTED, **thread.about, detail=detail)

    return create(user, thread, public_id, [offered.name, team.pk, input], begin)


def create(
    user: User, thread: Thread, public_id: Any, asked: Any, begin: Callable[[ThreadStore], None]
) -> Thread:
    """Store a new thread and queue it. `asked` tells a repeated request from a clash of ids."""
    if public_id is not None and not (isinstance(public_id, str) and ID.fullmatch(public_id)):
        raise Invalid(f"A thread's id is {ID_RULE}.")
    thread.public_id, thread.starter = public_id or secrets.token_hex(8), user
    thread.origin = codec.digest(user.pk, asked).hex()
    if public_id and (earlier := _repeated(thread)):
        return earlier
    _check_pace(user)
    store = ThreadStore(thread)
    try:
        with store.beginning():
            begin(store)
            enqueue(thread.pk)
    except IntegrityError:
        if earlier := _repeated(thread):  # the same request, sent twice at once
            return earlier
        raise
    return thread


def _repeated(thread: Thread) -> Thread | None:
    earlier = Thread.objects.filter(public_id=thread.public_id).first()
    if earlier and earlier.origin != thread.origin:
        raise Conflict(f"The id {thread.public_id!r} is taken by another thread.")
    return earlier


def _check_pace(user: User) -> None:
    most = settings.REVIEWHUB_THREADS_PER_MINUTE
    nth_newest = _START_TIMES.filter(starter=user.pk)[most - 1 : most]
    if any(start > timezone.now() - timedelta(minutes=1) for start in nth_newest):
        raise TooMany(f"One account may start {most} threads a minute. Try again shortly.")


def _team(user: User, wanted: Team | str | None) -> Team:
    teams = {team.slug: team for team in access.teams_open_to(user)}
    slug = wanted.slug if isinstance(wanted, Team) else wanted
    if not teams:
        raise Forbidden("You are in no team. Ask an admin to add you to one.")
    if slug is None:
        slug = next(iter(teams)) if len(teams) == 1 else "default"
        if slug not in teams:
            raise Invalid(f"Say which team the thread is for: {', '.join(sorted(teams))}.")
    if slug not in teams:
        raise Forbidden(f"You are not in the team {slug[:100]!r}.")
    return teams[slug]


def continue_thread(user: User, thread: Thread, input: Any) -> Thread:
    """Start a thread that has ended again, on its state."""
    agent = agent_of(thread)
    with trail.action():
        thread = locked(user, thread)
        if thread.active:
            raise Conflict(f"The thread is {thread.status}. It takes input once it has ended.")
        store = ThreadStore(thread)
        with store.transaction():
            engine_for(agent).start(agent, store, input)
        abandon_calls(thread)
        requeue(thread, author=user)
        detail = {"checkpoint": str(thread.tip)}
        trail.record(user.actor, Action.THREAD_CONTINUED, detail=detail, **thread.about)
    return thread
