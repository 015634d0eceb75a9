"""Giving a thread its input: the first, or the next."""

import re
from collections.abc import Callable
from datetime import timedelta
from secrets import token_hex
from typing import Any

from django.conf import settings
from django.db import IntegrityError
from django.utils import timezone

from reviewhub.accounts import access
from reviewhub.accounts.models import Team, User
from reviewhub.audit import trail
from reviewhub.refusals import Conflict, Forbidden, Invalid, TooLarge, TooMany
from reviewhub.runner import given_values
from reviewhub.runner.actions.ending import abandon_calls, locked, refuse_for_a_toolbox, requeue
from reviewhub.runner.catalog import agent_named, agent_of
from reviewhub.runner.clients import will_be_scripted
from reviewhub.runner.engines import engine_for
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.definitions.agent import Agent
from reviewhub.runtime.definitions.graph import Graph
from reviewhub.runtime.definitions.loader import Offered
from reviewhub.runtime.models import media_blocks
from reviewhub.threads.models import Thread
from reviewhub.threads.store import ThreadStore
from reviewhub.threads.waking import enqueue

ID = re.compile(r"\w[\w.:@+=~-]{0,199}")
ID_RULE = "up to 200 letters, digits and _ . : @ + = ~ -, and begins with a letter or digit"
# Of a context, and of the secrets. Both are read with the thread's row, so at every turn and list.
_MOST_GIVEN_KB = 64
# Built once, since every start runs it.
_START_TIMES = Thread.objects.order_by("-pk").values_list("created_at", flat=True)


def start_thread(
    user: User,
    agent: str,
    input: Any,
    team: Team | str | None = None,
    public_id: Any = None,
    *,
    context: Any = None,
    secrets: Any = None,
    on_behalf_of: str | None = None,
) -> Thread:
    """Start an agent. Asking for the same thing under the same id again returns the same thread.

    The person named by `on_behalf_of` is barred from self-approval as a starter is. They gain no
    right, and rules still see `user` as the requester, because nobody has checked that claim.
    """
    team = _team(user, team)
    offered = agent_named(agent)
    input = _with_files(offered.target, input)
    codec.check_input(input, "The input")
    context, secrets = _object(context, "The context"), _object(secrets, "The secrets")
    person = None if on_behalf_of is None else _account(on_behalf_of)
    thread = Thread(
        agent=offered.name,
        agent_version=offered.version,
        agent_source=offered.source,
        engine=offered.engine,
        scripted=will_be_scripted(offered),
        team=team,
        authors=sorted({user.pk, (person or user).pk}),
        on_behalf_of=person.username if person else "",
        context=context,
        given_secrets=secrets,
        secret_values=Secrets.given(secrets).pairs,
        family=token_hex(16),
    )

    def begin(store: ThreadStore) -> None:
        engine_for(offered).start(offered, store, input)
        if isinstance(offered.target, Agent):
            store.definition(offered.name, offered.target._definition(settings.REVIEWHUB_MODEL))
        detail = {"agent_version": offered.version, "scripted": thread.scripted}
        detail["model"] = given_values.model_of(offered, store)
        detail |= given_values.for_trail(offered, store, {"input": input, "context": context})
        if person:
            detail["on_behalf_of"] = person.username
        trail.record(user.actor, Action.THREAD_STARTED, **thread.about, detail=detail)

    asked = [offered.name, team.pk, input]
    if context or person:  # only then, so that a request first sent to version 0.1 still matches
        asked += [context, person.pk if person else None]
    return create(user, thread, public_id, asked, begin)


def start_call(
    program: User,
    team: Team,
    toolbox: Offered,
    call: dict[str, Any],
    session: str,
    context: dict[str, Any],
    in_same_commit: Callable[[Thread], None],
) -> Thread:
    """Start the thread that makes one call to a toolbox."""
    secrets = Secrets()
    if tool := toolbox.target._tools.get(call["tool"]):
        tool._learn_secrets(secrets, call["arguments"])
    thread = Thread(
        agent=toolbox.name,
        agent_version=toolbox.version,
        engine=toolbox.engine,
        team=team,
        authors=[program.pk],
        context=context,
        secret_values=secrets.pairs,
        shared_session=session,
        family=token_hex(16),
    )

    def begin(store: ThreadStore) -> None:
        engine_for(toolbox).start(toolbox, store, call)
        in_same_commit(thread)
        detail = {"agent_version": toolbox.version, "session": session, "model": None}
        detail |= given_values.call_for_trail(thread, tool, call)
        trail.record(program.actor, Action.THREAD_STARTED, **thread.about, detail=detail)

    return create(program, thread, None, toolbox.name, begin)


def _object(value: Any, what: str) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise Invalid(f"{what} must be an object.")
    codec.check_input(value, what)
    if len(codec.encode(value).encode()) > _MOST_GIVEN_KB * 1024:
        raise TooLarge(f"{what} may take up at most {_MOST_GIVEN_KB} KB.")
    return value


def _account(username: str) -> User:
    """An unknown name is refused, or a typing error would let its person approve their own work."""
    name = codec.column_text(username)
    alike = User.objects.filter(username__iexact=name)
    if found := alike.filter(username=name).first() or alike.first():
        return found
    raise Invalid(
        f"on_behalf_of: no account is named {name[:150]!r}. "
        "Name someone who has no account, such as a customer, in the context."
    )


def _with_files(target: object, input: Any) -> Any:
    """Files sent as base64 have limits of their own, so they are read before the input is sized."""
    if isinstance(target, Agent):
        return media_blocks.user_content(input, "The input") if type(input) is list else input
    if isinstance(target, Graph):
        return media_blocks.with_files(input, target._schema.types)
    return input


def create(
    user: User, thread: Thread, public_id: Any, asked: Any, begin: Callable[[ThreadStore], None]
) -> Thread:
    """Store a new thread and queue it. `asked` tells a repeated request from a clash of ids."""
    if public_id is not None and not (isinstance(public_id, str) and ID.fullmatch(public_id)):
        raise Invalid(f"A thread's id is {ID_RULE}.")
    thread.public_id, thread.starter = public_id or token_hex(8), user
    thread.origin = codec.digest(user.pk, asked).hex()
    if public_id and (earlier := _repeated(thread)):
        return earlier
    _check_pace(user)
    store = ThreadStore(thread)
    try:
        with store.beginning():
            begin(store)
            enqueue(thread)
    except IntegrityError:
        if earlier := _repeated(thread):  # the same request, sent twice at once
            return earlier
        raise
    return thread


def _repeated(thread: Thread) -> Thread | None:
    earlier = Thread.objects.filter(public_id=thread.public_id).first()
    # The secrets stay out of the stored digest, against which a weak one could be guessed.
    if earlier and (earlier.origin, earlier.given_secrets) != (thread.origin, thread.given_secrets):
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
    if not teams and access.teams_audited_by(user).exists():
        raise Forbidden("An auditor starts no threads. Ask an admin for another role.")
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
    refuse_for_a_toolbox(thread)
    agent = agent_of(thread)
    input = _with_files(agent.target, input)
    with trail.action():
        thread = locked(user, thread)
        if thread.active:
            raise Conflict(f"The thread is {thread.status}. It takes input once it has ended.")
        store = ThreadStore(thread)
        with store.transaction():
            engine_for(agent).start(agent, store, input)
        abandon_calls(thread)
        requeue(thread, author=user)
        detail = {"checkpoint": str(thread.tip), "model": given_values.model_of(agent, store)}
        detail |= given_values.for_trail(agent, store, {"input": input})
        trail.record(user.actor, Action.THREAD_CONTINUED, detail=detail, **thread.about)
    return thread
