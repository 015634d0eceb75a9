"""The six promises, over random graphs, decisions, crashes and forks. Each seed is one history.

With work side by side, the order in which the branches reach their commits varies too.
"""

import itertools
import operator
import os
import random
from collections import Counter
from contextlib import contextmanager, suppress
from typing import Annotated, TypedDict

import pytest
from django.core.management import call_command

from reviewhub import (
    END,
    START,
    Agent,
    Context,
    Denied,
    Graph,
    ToolError,
    ask,
    confirm,
    llm,
    parallel,
    tool,
    wait_for,
)
from reviewhub.approvals.actions import decide
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.audit.models import AuditEvent
from reviewhub.refusals import Conflict
from reviewhub.runner import advance as advancing
from reviewhub.runner.actions import (
    cancel_thread,
    continue_thread,
    fork_thread,
    pause_thread,
    retry_thread,
    send_signal,
    start_thread,
)
from reviewhub.runner.lease import Lease
from reviewhub.runtime.basics.errors import StoreLost
from reviewhub.testing import call
from reviewhub.threads import history
from reviewhub.threads.models import Call, Checkpoint, Signal, Thread

SEEDS = int(os.environ.get("PROMISE_SEEDS", "12"))


class State(TypedDict):
    log: Annotated[list[str], operator.add]


class World:
    """Builds a random graph, and notes each effect outside the database."""

    def __init__(self, rng, inline, side_by_side):
        self.rng, self.inline, self.side_by_side = rng, inline, side_by_side
        self.effects = []
        self.attempts = []  # each effect's call, attempt and argument
        self.numbers = itertools.count()

        def effect(ctx, n):
            self.effects.append((ctx._code.call.id, ctx.thread_id, ctx._code.call.name, n))
            self.attempts.append((ctx._code.call, ctx._code.call.attempts, n))
            return f"did {n}"

        @tool
        def gated(n: int, ctx: Context) -> str:
            return effect(ctx, n)

        @tool(ask=False)
        def ungated(n: int, ctx: Context) -> str:
            return effect(ctx, n)

        @tool(ask=False)
        def confirming(n: int, ctx: Context) -> str:
            confirm({"n": n})
            return effect(ctx, n)

        @tool(ask=False)
        def failing(n: int, ctx: Context) -> str:
            raise ToolError(effect(ctx, n))

        @tool(read_only=True)
        def reading(n: int) -> str:
            return f"read {n}"

        @tool(read_only=True)
        def delegating(n: int) -> str:
            return gated(n)

        self.tools = [gated, gated, ungated, confirming, failing, reading]
        self.tools += [delegating, delegating] if side_by_side else []

    def graph(self, depth=0):
        graph = Graph(f"g{next(self.numbers)}", State)
        self.inline.scripts[graph.name] = ["words"]
        names = [f"n{index}" for index in range(self.rng.randint(1 + (not depth), 3))]
        for name in names:
            mount = depth < 2 and self.rng.random() < 0.25
            graph.add_node(name, self.graph(depth + 1) if mount else self.node(name, depth))
        for source, target in itertools.pairwise([START, *names, END]):
            if self.rng.random() < 0.3:
                graph.add_conditional_edges(source, lambda _, target=target: target)
            else:
                graph.add_edge(source, target)
        return graph

    def node(self, name, depth):
        steps = [self.step(depth) for _ in range(self.rng.randint(1, 2))]
        careful = self.rng.random() < 0.8

        def body(state):
            for step in steps:
                with suppress(*((Denied, ToolError) if careful else ())):
                    step()
            return {"log": [name]}

        return body

    def step(self, depth):
        roll, n, chosen = self.rng.random(), next(self.numbers), self.rng.choice(self.tools)
        if self.side_by_side and depth < 2 and self.rng.random() < (0.3 if depth else 0.7):
            steps = [self.step(depth + 1) for _ in range(self.rng.randint(2, 3))]
            limit = self.rng.choice([2, 8])
            return lambda: parallel(lambda step: step(), steps, limit)
        if self.side_by_side and self.rng.random() < 0.08:
            return lambda: wait_for(f"s{n}")
        if roll < 0.15 + 0.15 * self.side_by_side and depth < 2:
            inner = self.graph(depth + 1)
            return lambda: inner.invoke({})
        if roll < 0.3 + 0.1 * self.side_by_side:
            at_once = 4 if self.side_by_side else 1
            agent = Agent(f"a{n}", instructions="", tools=set(self.tools), concurrency=at_once)
            turn = [call(self.rng.choice(self.tools), n=next(self.numbers)) for _ in range(2)]
            self.inline.scripts[agent.name] = [turn, "done"]
            return lambda: agent.invoke("go")
        if roll < 0.45:
            return self.rng.choice([lambda: ask("Why?"), lambda: llm("Say")])
        return lambda: chosen(n)


class Crashes:
    """Kills the runner just before or just after a commit. It tells nobody anything."""

    def __init__(self, rng, monkeypatch):
        self.chance = 0.06
        transaction = Lease.transaction

        def maybe():
            if rng.random() < self.chance:
                raise advancing.OperationalError("killed")

        @contextmanager
        def crashing(lease):
            with transaction(lease):
                yield
                maybe()
            try:
                maybe()
            except Exception as error:
                raise StoreLost("killed") from error

        monkeypatch.setattr(Lease, "transaction", crashing)
        monkeypatch.setattr(advancing, "_recover", lambda *_: None)


def run_all():
    while thread := Thread.objects.filter(status__in=["queued", "running"]).order_by("pk").first():
        advancing.advance(thread.pk, "runner")


def click(rng, user, request, acknowledged):
    decision = rng.choice([*request.offers, request.offers[0]])
    options = {}
    if decision == "answer" and request.kind != "approval":
        options["answer"] = "because"
    elif decision == "allow_once" and request.editable and rng.random() < 0.2:
        options["arguments"] = {"n": request.arguments["n"] + 1000}
    acknowledged[request.pk] = decide(user, request, decision, **options).status


def meddle(rng, user):
    thread = rng.choice(list(Thread.objects.order_by("pk")))
    roll = rng.random()
    with suppress(Conflict):
        if roll < 0.6:
            at = rng.choice(history.checkpoints_of(thread, limit=100))
            update = {"log": ["edited"]} if at.graph[:1] != "a" and rng.random() < 0.3 else None
            fork_thread(user, thread, at.pk, update)
        elif roll < 0.7:
            cancel_thread(user, thread)
        elif roll < 0.8:
            pause_thread(user, thread)
        elif thread.status == "failed":
            retry_thread(user, thread)
        else:
            continue_thread(user, thread, {})


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_six_promises_hold(inline, lead, monkeypatch, seed):
    play_and_check(inline, lead, monkeypatch, seed, side_by_side=False)


@pytest.mark.parametrize("seed", range(SEEDS // 2))
def test_they_hold_for_work_side_by_side(inline, transactional_db, lead, monkeypatch, seed):
    play_and_check(inline, lead, monkeypatch, seed, side_by_side=True)


def play_and_check(inline, lead, monkeypatch, seed, side_by_side):
    rng = random.Random(seed)
    world, crashes = World(rng, inline, side_by_side), Crashes(rng, monkeypatch)
    start_thread(lead, inline.offer(world.graph()), {})
    acknowledged, past = {}, {}
    for turn in range(500):
        run_all()
        past = {**{c.pk: (c.change, c.next, c.parent) for c in Checkpoint.objects.all()}, **past}
        pending = list(ApprovalRequest.objects.filter(status="pending").order_by("pk"))
        awaited = Call.objects.filter(kind="signal", status="waiting", thread__status="waiting")
        if turn < 10 and (not pending or rng.random() < 0.35):
            meddle(rng, lead)
        elif (wait := awaited.order_by("pk").first()) and (not pending or rng.random() < 0.5):
            send_signal(lead, wait.thread, wait.name, turn)
        elif pending:
            click(rng, lead, rng.choice(pending), acknowledged)
        else:
            break
        crashes.chance *= turn < 25

    requests = list(ApprovalRequest.objects.order_by("pk"))
    for made, attempt, n in world.attempts:
        call_id, name = made.id, made.name
        own = [r for r in requests if r.story == str(call_id) and r.status == "allowed"]
        starts = AuditEvent.objects.filter(action="call.started", call=call_id).order_by("seq")
        # The attempt's own, since a later one may have been edited.
        started = [each for each in starts if each.data["attempt"] <= attempt][-1]
        # 1. Nothing gated ran without a yes.
        if name == "gated":
            assert started.actor_kind in ("person", "grant")
            assert own or started.actor_kind == "grant"
        if name == "confirming":
            assert {"n": n} in [r.details for r in own]
        # 2. What was shown is what ran.
        assert {"n": n} == started.data["arguments"]
        assert not own or {"n": n} in [r.edited or r.arguments for r in own]

    # 3. At most once, unless a person was told of the earlier run and asked for another.
    for call_id, times in Counter(effect[0] for effect in world.effects).items():
        again = [r for r in requests if r.call_id == call_id and r.kind == "unknown_outcome"]
        assert times <= 1 + sum(r.status == "allowed" for r in again)
    for earlier, later in itertools.combinations(world.effects, 2):
        if earlier[2:] == later[2:] and not in_its_past(earlier[0], later[1]):
            sources = {
                r.source for r in requests if r.call_id == later[0] and r.status == "allowed"
            }
            assert sources & {"repeat", "attempt"}

    # 4. Nothing acknowledged was lost, and nothing is stuck.
    assert {r.pk: r.status for r in requests if r.pk in acknowledged} == acknowledged
    for thread in Thread.objects.all():
        assert not thread.active
        assert thread.status != "failed" or "did " in thread.error

    sent = AuditEvent.objects.filter(action="thread.signalled").count()
    taken = Call.objects.filter(kind="signal", status="done").values("name", "result").distinct()
    assert taken.count() + Signal.objects.count() == sent

    # 5. Every outcome has an author, in a chain that verifies.
    for request in requests:
        event = AuditEvent.objects.get(
            subject=f"request:{request.public_id}", action=f"request.{request.status}"
        )
        assert event.actor == request.author
    assert not Call.objects.filter(kind="tool", status__in=["done", "denied"], author=None).exists()
    call_command("audit", "verify")

    # 6. History was never rewritten.
    assert past == {c.pk: (c.change, c.next, c.parent) for c in Checkpoint.objects.all()}


def in_its_past(call_id, public_id):
    """Whether a call was made on the way to where this thread is."""
    made = Call.objects.get(pk=call_id)
    thread = Thread.objects.get(public_id=public_id)
    line = history.checkpoints_of(thread, limit=10_000)
    later = [c for c in line if c.thread_id == made.thread_id and c.pk > (made.finished_after or 0)]
    return made.thread_id == thread.pk or bool(made.finished_after and later)
