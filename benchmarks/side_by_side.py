"""One-second calls side by side"""

import json

from benchmarks import ours
from benchmarks.report import figure, interleaved, ratio


def turn(calls):
    from reviewhub.runner.actions import start_thread

    driver = ours.driver()
    thread = start_thread(driver.user, "overlapping", json.dumps(["wait_a_second", calls]))
    return float(driver.last_words(thread))


def fan(branches):
    from reviewhub.runner.actions import start_thread
    from reviewhub.threads import history

    driver = ours.driver()
    thread = start_thread(driver.user, "branches", {"count": branches})
    driver.wait(thread, "thread.done")
    thread.refresh_from_db()
    return history.state_of(thread)["seconds"]


def measure(server, rounds):
    with ours.running(server) as hub:
        for what, run, many in (("calls in a turn", turn, 5), ("branches", fan, 10)):
            taken = interleaved(
                rounds,
                one=lambda run=run: hub.call(run, 1),
                many=lambda run=run, many=many: hub.call(run, many),
            )
            yield figure(f"1 of the {what}", taken["one"], "s")
            yield figure(f"{many} {what}", taken["many"], "s")
            yield ratio(f"{many} over 1", taken["many"], taken["one"], at_most=1.3)
