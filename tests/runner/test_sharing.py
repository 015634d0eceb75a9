"""Real runners that are short of workers, or of agent files."""

from types import SimpleNamespace

import pytest

from reviewhub.runner import placement
from reviewhub.runner.placement import Placement
from tests.support.waiting import wait_until

AGENTS = """
    import asyncio, os, time
    from pathlib import Path
    from typing import TypedDict
    from reviewhub import END, START, Graph, tool

    class Job(TypedDict):
        how: str
        name: str

    HOME = Path(os.environ["REVIEWHUB_HOME"])

    def hold(name):
        with (HOME / "began").open("a") as began:
            print(name, file=began)
        while not (HOME / name).exists():
            time.sleep(0.02)
        return f"{name} ended"

    @tool(ask=False)
    def plain(name: str) -> str:
        return hold(name)

    @tool(ask=False)
    async def awaited(name: str) -> str:
        return await asyncio.to_thread(hold, name)

    @tool(read_only=True, timeout=0.05)
    def timed(name: str) -> str:
        return hold(name)

    @tool
    def asks(name: str) -> str:
        return hold(name)

    def work(state):
        globals()[state["how"]](state["name"])

    async def wait(state):
        await awaited(state["name"])

    def graph(name, node):
        made = Graph(name, Job)
        made.add_node("work", node)
        made.add_edge(START, "work")
        made.add_edge("work", END)
        return made

    holder, waiter = graph("holder", work), graph("waiter", wait)
"""


def runner_row():
    from reviewhub.runner.models import Runner

    return Runner.objects.values().get()


@pytest.fixture(scope="module")
def shared(make_module_hub):
    hub = make_module_hub({"holders.py": AGENTS}, env={"REVIEWHUB_HUNG_BODIES": 8})
    hub.add_runner("--workers", 2)
    hub.ann, hub.bob = hub.add_user("ann", "lead", "a").api, hub.add_user("bob", "lead", "b").api
    return hub.start()


@pytest.fixture
def hub(shared):
    (shared.home / "began").write_text("")
    return shared


def start(api, name, how="plain", agent="holder"):
    return api.start(agent, {"how": how, "name": name}, id=name)


def began(hub, count):
    names = lambda: (hub.home / "began").read_text().split()  # noqa: E731
    wait_until(lambda: len(names()) >= count, f"{count} bodies to begin")
    return names()


def release(hub, *names):
    for name in names:
        (hub.home / name).touch()


def test_a_decision_passes_another_teams_backlog_and_the_teams_take_turns(hub):
    request = hub.bob.wait_for_request(start(hub.bob, "decided", "asks"))
    backlog = [start(hub.ann, f"a{number}") for number in range(6)]
    began(hub, 2)
    hub.bob.decide(request)
    assert began(hub, 3)[2:] == ["decided"]  # on a reserved worker
    later = start(hub.bob, "b0")
    release(hub, "decided")
    assert began(hub, 4)[3:] == ["b0"]  # a team with no worker borrows one
    last = start(hub.bob, "b1")
    release(hub, "a0", "a1")
    assert set(began(hub, 6)[4:]) == {"a2", "b1"}
    release(hub, *backlog, later, last)
    for api, thread in [(hub.bob, later), (hub.bob, last), *((hub.ann, t) for t in backlog)]:
        api.wait_for_status(thread)


def test_hung_bodies_free_their_workers_and_are_counted_and_bounded_until_they_end(hub):
    hung = [start(hub.ann, "tool"), start(hub.ann, "node", "hold")]
    for count, more in ((2, [("task", "", "waiter"), ("tool2",)]), (4, [("slow", "timed")])):
        began(hub, count)
        for thread in hung[-2:]:
            hub.ann.ok("POST", f"/threads/{thread}/cancel")
        hung += [start(hub.ann, *each) for each in more]
    row = wait_until(lambda: (row := hub.call(runner_row))["hung"] == 5 and row)
    assert (row["busy"], row["hung_limit_stops"]) == (0, ["holder"])
    assert "holder: timed timed out in the thread slow" in row["newest_hung"]

    release(hub, "barred", "other")
    barred = start(hub.ann, "barred")
    hub.bob.wait_for_status(start(hub.bob, "other"))
    assert hub.ann.thread(barred)["status"] == "queued"

    release(hub, *hung)
    hub.ann.wait_for_status(barred)
    for thread in ("tool", "task"):
        (late,) = wait_until(lambda: hub.ann.items("/audit", thread=thread, action="call.late"))  # noqa: B023
        assert f"{thread} ended" in str(late)
    assert sorted(began(hub, 7)) == sorted([*hung, "barred", "other"])  # each ran once
    wait_until(lambda: hub.call(runner_row)["hung"] == 0)


@pytest.mark.postgres
def test_a_runner_leaves_an_agent_that_it_lacks_to_a_runner_that_has_it(hub, tmp_path):
    without = hub.add_runner(env={"REVIEWHUB_AGENTS": str(tmp_path)})
    without.wait_for_output("Taking work")
    threads = [start(hub.ann, f"new{number}", "asks") for number in range(8)]
    release(hub, *threads)
    for thread in threads:
        hub.ann.decide(hub.ann.wait_for_request(thread))
    for thread in threads:
        hub.ann.wait_for_status(thread)
    without.kill()


def test_an_agent_that_no_runner_has_is_taken_in_the_end_so_that_its_thread_fails(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(placement, "time", SimpleNamespace(monotonic=lambda: now[0]))
    ours = Placement()

    def taken(after, others):
        now[0] += after
        ours.update(["here"], others)
        return [agent for agent in ("here", "there", "nowhere") if ours.is_ours(agent)]

    assert taken(0, []) == ["here", "there", "nowhere"]
    assert taken(1, [["there"]]) == ["here"]
    assert taken(6, [["there"]]) == ["here", "nowhere"]
    assert taken(20, []) == ["here", "nowhere"]  # the other runner may be restarting
    assert taken(11, []) == ["here", "there", "nowhere"]
