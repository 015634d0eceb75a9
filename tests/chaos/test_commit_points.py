import json
from collections import defaultdict

import pytest

from tests.audit.outsider import intact
from tests.chaos.bank import Bank, turns
from tests.support.anthropic_server import use
from tests.support.waiting import wait_until

pytestmark = pytest.mark.database


def one_payment(body):
    thread, turn = turns(body)
    return "Paid." if turn else use("pay", ref=thread, amount=1)


def test_a_crash_on_either_side_of_any_commit_loses_and_repeats_nothing(database, model):
    model.reset(one_payment)
    with Bank(database, model.env) as hub:
        api = hub.add_user("ann", "lead").api
        dying = hub.spawn("crashing", "-m", "tests.chaos.crashing")
        assert dying.child.wait(150) == 0, dying.output
        told = defaultdict(set)
        for name, what in map(json.loads, dying.output.splitlines()):
            told[name].add(what)
        ran_before = {name for name in told if hub.effects(name)}

        hub.start()
        threads = {thread["id"] for thread in api.items("/threads")}
        assert threads == told.keys() - {"0-before"}  # the only start that never committed
        asked_again, in_doubt = set(), set()

        def review():
            for request in api.pending():
                name = request["thread"]
                (asked_again if request["kind"] == "approval" else in_doubt).add(name)
                if hub.effects(name):
                    api.decide(request, "answer", answer="It went out.")
                else:
                    api.decide(request)
            return len(api.items("/threads", status="done")) == len(threads)

        wait_until(review, "every thread to finish", 90)
        assert {name: len(hub.effects(name)) for name in threads} == dict.fromkeys(threads, 1)
        assert not any("allowed" in told[name] for name in asked_again)
        cards = [r["thread"] for r in api.items("/requests") if r["kind"] == "approval"]
        assert sorted(cards) == sorted(threads)
        # Only two crashes leave an attempt open: as it has begun, and as it is about to end.
        assert sorted(name in ran_before for name in in_doubt) == [False, True]
        export = hub.manage("audit", "export").stdout
        assert intact(export)
        events = [json.loads(line) for line in export.splitlines()]
        for action in ("thread.started", "thread.done"):
            assert sorted(e["thread"] for e in events if e["action"] == action) == sorted(threads)
