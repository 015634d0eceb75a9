"""One fault at a time, on real processes. The tests share a hub, and each mends it first."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.chaos.bank import READY, Bank, turns
from tests.chaos.faults import drop_connections
from tests.support.anthropic_server import use
from tests.support.postgres import execute
from tests.support.waiting import wait_until

pytestmark = pytest.mark.database


@pytest.fixture(scope="module")
def shared(database, model):
    with Bank(database, model.env) as hub:
        if hub.database_url:  # so that its connections can be told from the web process's
            hub.add_runner(env={"DATABASE_URL": f"{hub.database_url}?application_name=counted"})
        hub.start()
        hub.ann, hub.bob = hub.add_user("ann", "lead"), hub.add_user("bob")
        yield hub


@pytest.fixture
def hub(shared):
    return shared.start()


@pytest.fixture
def api(hub):
    return hub.ann.api


def actions(api, thread):
    return [event["action"] for event in api.items("/audit", thread=thread)]


def live_runners():
    from reviewhub.runner.models import Runner

    return {int(each.name.split(":")[-2]): each.draining for each in Runner.objects.live()}


def start_clerks(count):
    from reviewhub.accounts.models import User
    from reviewhub.audit import trail
    from reviewhub.runner.actions import start_thread

    ann = User.objects.get(username="ann")
    with trail.action():  # all at one instant
        for _ in range(count):
            start_thread(ann, "clerk", "think")


def one_held_on_each(hub, api, name):
    """Hang a tool on every runner. Returns the threads that each one holds."""
    held = {runner: [] for runner in hub.runners if runner.running}
    for runner in held:
        runner.wait_for_output(READY)
    while not all(held.values()):
        ref = f"{name}-{sum(map(len, held.values()))}"
        held[hub.hold(api, ref)].append(ref)
    return held


@pytest.mark.postgres
def test_one_runner_keeps_200_model_calls_in_flight_on_20_connections(hub, api, model):
    everyone = threading.Barrier(201, timeout=120)
    model.reset(lambda body: (everyone.wait(), "done")[1])
    count = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'counted'"
    counts = []

    def counting(condition):
        return lambda: counts.append(execute(hub.database_url, count)[0][0]) or condition()

    hub.call(start_clerks, 200)
    wait_until(counting(lambda: everyone.n_waiting == 200), "200 model calls at once", 120)
    everyone.wait()
    unfinished = "SELECT 1 FROM threads_thread WHERE agent = 'clerk' AND status != 'done'"
    wait_until(counting(lambda: not execute(hub.database_url, unfinished)), "all to finish", 120)
    assert 0 < max(counts) <= 20
    assert len(model.requests) == 200
    jobs = "SELECT id FROM procrastinate_jobs UNION ALL SELECT id FROM procrastinate_events"
    wait_until(lambda: not execute(hub.database_url, jobs), "finished jobs to be deleted")


def test_a_paused_thread_outlives_every_process_and_its_email_is_not_sent_again(hub, api, model):
    turn = [use("send_email", ref="beside"), use("pay", ref="gated", amount=5)]
    model.reset(lambda body: "done" if turns(body)[1] else turn)
    thread = api.start("clerk", "go")
    api.wait_for_status(thread, "waiting")
    hub.kill()
    hub.start(webs=2)
    api.decide(api.wait_for_request(thread))
    api.wait_for_status(thread)
    assert (len(hub.effects("beside")), len(hub.effects("gated"))) == (1, 1)
    assert len(api.items("/requests", thread=thread)) == 1


@pytest.mark.parametrize("second", ["allow_once", "deny"])
def test_of_two_processes_deciding_at_once_one_wins_and_the_other_is_told_who(hub, api, second):
    hub.start(webs=2)
    sides = [("ann", api, "allow_once"), ("bob", hub.api(hub.bob.token, hub.webs[1]), second)]
    together = threading.Barrier(2)

    def click(side, request):
        together.wait()
        return side[1].post(f"/requests/{request['id']}/decision", json={"decision": side[2]})

    for ref in (f"race-{second}-{number}" for number in range(3)):
        request = api.wait_for_request(api.start("batch", {"invoices": [ref]}, id=ref))
        with ThreadPoolExecutor(2) as pool:
            replies = list(pool.map(click, sides, [request] * 2))
        codes = [reply.status_code for reply in replies]
        assert sorted(codes) == [200, 409]
        winner, _, decision = sides[codes.index(200)]
        assert winner in replies[codes.index(409)].json()["message"]
        allowed = decision == "allow_once"
        results = api.wait_for_status(ref)["state"]["results"]
        assert results == [f"{ref} went out" if allowed else "denied"]
        assert len(hub.effects(ref)) == allowed
        settled = [a for a in actions(api, ref) if a in ("request.allowed", "request.denied")]
        assert settled == ["request.allowed" if allowed else "request.denied"]


def test_a_browser_on_one_web_process_sees_a_card_that_another_process_raised(hub, api, tabs):
    hub.start(webs=2)
    page = tabs.open(hub.webs[1].url, hub.bob)
    page.wait_for_selector("body[data-live=up]")
    api.start("batch", {"invoices": ["far-away"]}, id="far-away")  # through the first web process
    page.locator(".card", has_text="far-away").get_by_role("button", name="Allow once").click()
    assert api.wait_for_status("far-away")["state"]["results"] == ["far-away went out"]


def test_a_follow_up_after_a_cancel_does_not_wait_for_the_tool_that_hangs(hub, api):
    hub.hold(api, "hangs")
    api.ok("POST", "/threads/hangs/cancel")
    api.ok("POST", "/threads/hangs/messages", {"input": {"email": "afresh"}})
    assert api.wait_for_status("hangs")["state"]["results"] == ["afresh went out"]
    hub.release("hangs")
    wait_until(lambda: "call.late" in actions(api, "hangs"), "the hung tool's ending")
    assert api.thread("hangs")["state"]["results"] == ["afresh went out"]


@pytest.mark.postgres
def test_dropped_connections_and_a_crash_of_the_database_lose_and_repeat_nothing(
    hub, api, postgres
):
    drop_connections(hub)  # while idle
    hub.hold(api, "dropped")
    hub.hold(api, "crashed")
    drop_connections(hub)
    hub.release("dropped")
    api.wait_for_status("dropped")
    postgres.stop("immediate")
    hub.release("crashed")
    postgres.start()
    api.wait_for_status("crashed")
    api.decide(api.wait_for_request(api.start("batch", {"invoices": ["after"]}, id="after")))
    api.wait_for_status("after")
    assert [len(hub.effects(ref)) for ref in ("dropped", "crashed", "after")] == [1, 1, 1]
    assert "Taking over" not in hub.runner.output


@pytest.mark.postgres
def test_a_thread_whose_job_was_lost_is_swept_up(hub, api):
    api.wait_for_request(api.start("batch", {"invoices": ["swept"]}, id="swept"))
    api.wait_for_status("swept", "waiting")
    for status in ("queued", "running"):
        change = "UPDATE threads_thread SET status = %s WHERE public_id = 'swept'"
        execute(hub.database_url, change, [status])
        api.wait_for_status("swept", "waiting")
    assert len(api.items("/requests", thread="swept")) == 1


@pytest.mark.sqlite
def test_a_runner_on_standby_takes_over_from_one_killed_after_an_effect(hub, api):
    first = hub.hold(api, "killed")
    hub.add_runner().wait_for_output("Standing by")
    assert api.pending("killed") == []
    first.kill()
    hub.runners.remove(first)
    request = api.wait_for_request("killed")
    assert request["kind"] == "unknown_outcome"
    api.decide(request, "answer", answer="checked")
    assert api.wait_for_status("killed")["state"]["results"] == ["checked"]
    assert len(hub.effects("killed")) == 1


@pytest.mark.postgres
def test_of_three_runners_one_handles_each_deadline(hub, api):
    for runner in hub.start(runners=3).runners:
        runner.wait_for_output(READY)
    threads = [api.start("batch", {"invoices": [f"due-{number}"]}) for number in range(8)]
    ids = [api.wait_for_request(thread)["id"] for thread in threads]
    due = "UPDATE approvals_approvalrequest SET expires_at = now() WHERE public_id = ANY(%s)"
    execute(hub.database_url, due, [ids])
    for thread in threads:
        assert api.wait_for_status(thread)["state"]["results"] == ["denied"]
        assert actions(api, thread).count("request.expired") == 1


@pytest.mark.postgres
def test_dead_and_frozen_runners_are_taken_over_and_a_slow_one_is_not(hub, api):
    hub.start(runners=3)
    held = one_held_on_each(hub, api, "held")
    frozen, dead, slow = held
    frozen.freeze()
    dead.kill()
    hub.runners.remove(dead)
    lost = held[frozen] + held[dead]
    cards = [api.wait_for_request(thread) for thread in lost]
    assert {card["kind"] for card in cards} == {"unknown_outcome"}

    # By now the slow runner's tools have outlasted the silence that cost the others theirs.
    hub.release(*held[slow], *lost)
    for thread in held[slow]:
        assert api.wait_for_status(thread)["state"]["results"] == [f"{thread} went out"]

    frozen.thaw()
    for thread in held[frozen]:
        wait_until(lambda thread=thread: "call.late" in actions(api, thread), "a late result")
    assert [api.pending(thread)[0]["id"] for thread in lost] == [card["id"] for card in cards]

    assert slow.stop() == 0  # which leaves the rest to the one that woke
    hub.runners.remove(slow)
    for thread, card in zip(lost, cards, strict=True):
        api.decide(card, "answer", answer="checked")
        assert api.wait_for_status(thread)["state"]["results"] == ["checked"]
    assert {len(hub.effects(thread)) for thread in lost + held[slow]} == {1}


def test_sigterm_lets_the_running_tool_finish_and_takes_no_new_work(hub, api):
    while len(hub.runners) > 1:
        hub.runners.pop().stop()
    runner = hub.hold(api, "draining")
    runner.child.send_signal(signal.SIGTERM)
    wait_until(lambda: hub.call(live_runners)[runner.pid], "the runner to say it is draining")
    api.start("batch", {"email": "too-late"}, id="too-late")
    hub.release("draining")
    assert runner.child.wait(30) == 0
    assert api.thread("draining")["state"]["results"] == ["draining went out"]
    assert api.thread("too-late")["status"] == "queued"
    assert runner.pid not in hub.call(live_runners)
