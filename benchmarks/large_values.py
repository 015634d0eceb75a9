"""Pages and lists of large values, over the same with values of 4 KB"""

import re
from functools import partial
from html import unescape

from benchmarks import memory
from benchmarks.browsing import Reviewer, compared, running
from tests.support.waiting import wait_until

SMALL, MB = 4096, 1024 * 1024
CARDS, REWRITES, STATES = 25, 50, 20


def measure(server, rounds):
    with running(server) as hub:
        yield from _cards(hub, rounds)
        yield from _rewrites(hub, rounds)
        yield from _states(hub)


def _compare(rounds, people, label, paths):
    loads = (partial(person.get, path) for person, path in zip(people, paths, strict=True))
    return f"{label:<52}{compared(rounds, *loads)}"


def _cards(hub, rounds):
    people, threads, ids = [], [], []
    for size in (SMALL, MB):
        people.append(person := Reviewer(hub, f"cards{size}"))
        threads.append(person.api.start("cards", {"size": size, "count": CARDS}))
        rows = partial(_rows_in_inbox, person)
        ids.append(wait_until(rows, f"{CARDS} cards", timeout=120))
    compare = partial(_compare, rounds, people)
    yield compare(f"{CARDS} cards with a 1 MB diff: the inbox", ["/", "/"])
    yield compare("  one card", [f"/requests/{each[0]}/" for each in ids])
    yield compare("  their thread", [f"/threads/{each}/" for each in threads])
    yield compare("  the list of events", ["/audit/events/"] * 2)
    page = people[1].get(f"/requests/{ids[1][0]}/").text
    fold = unescape(re.search('data-fold="([^"]+)"', page)[1])
    yield compare("  opening a fold, over a small card", [f"/requests/{ids[0][0]}/", fold])


def _rows_in_inbox(person):
    ids = re.findall('id="row-([^"]+)"', person.get("/").text)
    return ids if len(ids) == CARDS else None


def _rewrites(hub, rounds):
    people, threads = [], []
    for size in (SMALL, MB):
        people.append(person := Reviewer(hub, f"rewrites{size}"))
        threads.append(person.api.start("rewrites", {"size": size, "count": REWRITES}))
        _wait_for(person, 1)
    labels = {"": f"{REWRITES} rewrites of a 1 MB field: the transcript"}
    for tab, label in (labels | {"timeline/": "  the timeline", "state/": "  the state"}).items():
        yield _compare(rounds, people, label, [f"/threads/{each}/{tab}" for each in threads])


def _wait_for(person, count):
    done = partial(person.api.items, "/threads", status="done", state=False)
    wait_until(lambda: len(done()) == count, "the threads to end", timeout=120)


def _states(hub):
    peaks = []
    for size in (SMALL, 10 * MB):
        person = Reviewer(hub, f"states{size}")
        for count in range(1, STATES + 1):
            person.api.start("rewrites", {"size": size, "count": 1})
            _wait_for(person, count)
        web = hub.add_web()  # a new process, whose peak is that of this list alone
        assert len(hub.api(person.token, web).items("/threads")) == STATES
        peaks.append(memory.peak(web.pid))
        web.stop()
    label = f"GET /threads over {STATES} states of 10 MB, every page"
    yield f"{label:<52}peak memory {peaks[1] / peaks[0]:.2f} ({peaks[0]:.0f} and {peaks[1]:.0f} MB)"
