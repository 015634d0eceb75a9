"""Async code shares one lasting loop, and no call into the runtime holds that loop up."""

import asyncio
import operator
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Annotated, TypedDict

import httpx
import pytest

from reviewhub import Agent, Context, Denied, Preview, Stop, ToolError, ask, llm, tool
from reviewhub.runtime.basics import event_loop
from reviewhub.runtime.execution.branches import parallel
from reviewhub.testing import call, run
from tests.runtime.conftest import line, results

PATIENCE = 10


class State(TypedDict):
    log: Annotated[list[str], operator.add]


class KeepsAlive(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def client():
    with ThreadingHTTPServer(("127.0.0.1", 0), KeepsAlive) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        made = httpx.AsyncClient(base_url=f"http://127.0.0.1:{server.server_port}", trust_env=False)
        yield made
        event_loop.run(made.aclose())
        server.shutdown()


def test_one_client_serves_tools_previews_hooks_nodes_and_branches(client):
    async def get(*_):
        return str((await client.get("/")).status_code)

    async def preview():
        return Preview(await get())

    @tool(preview=preview, timeout=PATIENCE)
    async def fetch() -> str:
        return await get()

    async def hook(state, ctx):
        return {"log": [await get()]}

    async def node(state):
        return {"log": [await get(), await fetch(), *parallel(get, range(2))]}

    t = run(line(State, a=node).add_hook("before_node", hook), {})
    assert t.pending[0].details == {"impact": "204"}
    assert t.pending[0].allow_once().state["log"] == ["204"] * 5

    agent = Agent("a", instructions="", tools=[tool(read_only=True)(fetch.fn)])
    t = run(agent, "go", model=[call(fetch)] * 4 + ["done"])
    assert [each["content"] for each in results(t)] == ["204"] * 4


def test_a_model_call_from_async_code_leaves_the_loop_to_other_threads():
    both = threading.Barrier(2)

    async def node(state):
        return {"log": [llm("Hello")]}

    def one_thread(_):
        return run(line(State, a=node), {}, model=[lambda _: both.wait(PATIENCE) * 0 or "Hi"])

    with ThreadPoolExecutor(2) as pool:
        assert [t.state["log"] for t in pool.map(one_thread, range(2))] == [["Hi"], ["Hi"]]


def test_gathered_reads_overlap_and_pause_together(caplog):
    arrived = []

    @tool(read_only=True)
    async def look(name: str, ctx: Context) -> str:
        arrived.append(name)
        async with asyncio.timeout(PATIENCE):
            while len(arrived) < 3:
                await asyncio.sleep(0)
        ctx.update(log=[name])
        return ask(name)

    async def node(state):
        return {"log": await asyncio.gather(*map(look, "abc"))}

    t = run(line(State, a=node), {})
    assert len(t.pending) == 3
    for each in t.pending:
        each.answer(each.question.upper())
    assert (t.state["log"], caplog.text) == (list("abcABC"), "")


def test_gathered_reads_raise_their_own_errors():
    @tool(read_only=True)
    async def look(name: str) -> str:
        if name == "b":
            raise ToolError("down")
        return name

    async def node(state):
        found = await asyncio.gather(*map(look, "abc"), return_exceptions=True)
        return {"log": [*map(repr, found)]}

    assert run(line(State, a=node), {}).state["log"] == ["'a'", "ToolError('down')", "'c'"]


def test_gathered_effects_keep_their_order_and_the_log_says_to_use_parallel(runs, caplog):
    @tool(ask=False)
    async def send(to: str) -> None:
        runs.append(to)

    async def in_turn(state):
        await send("a")
        await send("b")

    async def gathered(state):
        await asyncio.gather(send("c"), send("d"))

    assert run(line(State, a=in_turn, b=gathered), {}).status == "done"
    assert runs == list("abcd")
    assert [("'b'" in said, "reviewhub.parallel" in said) for said in caplog.messages] == [
        (True, True)
    ]


def test_the_calls_of_several_tasks_have_the_same_order_on_every_replay(runs):
    @tool(read_only=True)
    async def look(name: str) -> None:
        runs.append(name)

    async def both(name):
        await look(f"{name}1")
        await look(f"{name}2")

    async def node(state):
        await asyncio.gather(both("a"), both("b"))
        return {"log": [ask("Sure?")]}

    assert run(line(State, a=node), {}).pending[0].answer("Yes").status == "done"
    assert runs == ["a1", "a2", "b1", "b2"]


def test_a_task_that_outlives_its_node_gets_no_call_through(push, runs):
    go, left = asyncio.Event(), []

    async def later():
        await go.wait()
        push("api")

    async def node(state):
        left.append(asyncio.create_task(later()))

    async def finish():
        go.set()
        await left[0]

    assert run(line(State, a=node), {}).status == "done"
    with pytest.raises(RuntimeError, match="had returned"):
        event_loop.run(finish())
    assert runs == []


def test_the_loop_outlives_code_that_exits_or_stops_it():
    async def leave():
        sys.exit(1)

    async def rude(state):
        asyncio.get_running_loop().stop()
        await asyncio.create_task(leave())

    async def polite(state):
        return {"log": ["here"]}

    assert "SystemExit" in run(line(State, a=rude), {}).error
    assert run(line(State, a=polite), {}).state["log"] == ["here"]


def test_a_task_that_cannot_be_suspended_may_still_call_an_async_tool():
    @tool(read_only=True)
    async def double(n: int) -> int:
        await asyncio.sleep(0)
        return 2 * n

    async def work():
        return await double(2)

    async def node(state):
        return {"log": [await asyncio.Task(work())]}

    assert run(line(State, a=node), {}).state["log"] == [4]


def test_gather_hands_back_a_denial_and_never_a_pause(runs):
    @tool
    async def refund(order: str) -> str:
        return "refunded"

    async def wrapped(order):
        return await refund(order)

    async def node(state):
        for calls in (lambda: map(wrapped, "ab"), lambda: map(refund, "cd")):
            outcomes = await asyncio.gather(*calls(), return_exceptions=True)
            runs.append([type(each) for each in outcomes])

    t = run(line(State, a=node), {})
    assert runs == []
    for _ in range(2):
        t.pending[0].deny().pending[0].allow_once()
    assert (t.status, runs[-2:]) == ("done", [[Denied, str]] * 2)
    assert all(each == [Denied, str] for each in runs)


def test_a_semaphore_around_reads_is_kept():
    running, most = set(), []

    @tool(read_only=True)
    async def get(n: int) -> int:
        running.add(n)
        await asyncio.sleep(0.01)
        most.append(len(running))
        running.remove(n)
        return n

    async def node(state):
        room = asyncio.Semaphore(2)

        async def limited(work):
            async with room:
                return await work

        return {"log": await asyncio.gather(*[limited(get(n)) for n in range(6)])}

    assert (run(line(State, a=node), {}).state["log"], max(most) <= 2) == (list(range(6)), True)


@pytest.mark.parametrize("ending", [Stop, Denied])
def test_a_stop_or_denial_in_a_task_group_cancels_the_thread(ending):
    async def task():
        raise ending("Not today.")

    async def node(state):
        async with asyncio.TaskGroup() as group:
            group.create_task(task())

    t = run(line(State, a=node), {})
    assert (t.status, "Not today." in t.error) == ("cancelled", True)
