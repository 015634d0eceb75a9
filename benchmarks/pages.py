"""Pages over HTTP at 100,000 threads and 1,000,000 events, over their time at a hundredth"""

import time
from datetime import UTC, datetime, timedelta
from functools import partial
from statistics import median

import httpx2

from benchmarks import history
from benchmarks.report import interleaved, target
from tests.dashboard.seeds import session_for
from tests.support.postgres import execute

# A lead of two teams out of four reads them all, except where a label names the quiet team.
PAGES = {
    "Inbox": "/",
    "Inbox, the second page": "/?skip=50",
    "Inbox, mine": "/?view=mine",
    "Inbox, decided": "/?view=decided",
    "Inbox, search for a rare word": "/?search=purge",
    "Inbox, one team": "/?team=support",
    "Inbox, a busy agent": "/?agent=ops",
    "Inbox, a rare tool": "/?tool=purge",
    "Inbox, a risk that none has": "/?risk=low",
    "Inbox, filters that never meet": "/?agent=ops&tool=send",
    "Inbox, one session": "/?session=thread:rare-waiting",
    "Inbox, the quiet team": "/",
    "A request, with its evidence": "/requests/{request}/",
    "Threads": "/threads/",
    "Threads, a deep page": "/threads/?before={thread}",
    "Threads, waiting": "/threads/?status=waiting",
    "Threads, failed, of which there are none": "/threads/?status=failed",
    "Threads, a retired agent": "/threads/?agent=retired",
    "Threads, a retired agent's, further back": "/threads/?agent=retired&before={early_thread}",
    "Threads, a busy agent's waiting ones": "/threads/?agent=ops&status=waiting",
    "Threads, a busy agent, the quiet team": "/threads/?agent=ops",
    "Threads, a rare starter": "/threads/?starter=visitor",
    "Threads, a starter's waiting ones": "/threads/?starter=visitor&status=waiting",
    "Threads, the start of an id": "/threads/?prefix=rare",
    "Threads, search for a common word": "/threads/?search=read",
    "Threads, search for a word in the oldest": "/threads/?search=zanzibar",
    "Threads, a day last month": "/threads/?since={day}&until={day}",
    "Threads, the quiet team": "/threads/",
    "A thread that waits": "/threads/rare-waiting/",
    "A thread of 100 turns": "/threads/long/",
    "Its timeline": "/threads/long/timeline/",
    "Its state": "/threads/long/state/",
    "Events": "/audit/events/",
    "Events, a deep page": "/audit/events/?before={event}",
    "Events, a day last month": "/audit/events/?since={day}&until={day}",
    "Events, a busy person": "/audit/events/?person=platform1",
    "Events, a rare person": "/audit/events/?person=visitor",
    "Events, a retired agent": "/audit/events/?agent=retired",
    "Events, a retired agent, further back": "/audit/events/?agent=retired&before={early_event}",
    "Events, a busy agent in one team": "/audit/events/?agent=ops&team=support",
    "Events, a busy agent, the quiet team": "/audit/events/?agent=ops",
    "Events, a retired tool": "/audit/events/?tool=fax",
    "Events, a rare tool": "/audit/events/?tool=purge",
    "Events, denials": "/audit/events/?outcome=denied",
    "Events, expiries, of which there are none": "/audit/events/?outcome=expired",
    "Events, by a grant": "/audit/events/?actor_kind=grant",
    "Events, by a hook, which is rare": "/audit/events/?actor_kind=hook",
    "Events, a person's denials": "/audit/events/?person=platform1&outcome=denied",
    "Events, a rare tool since last month": "/audit/events/?tool=purge&since={day}",
    "Events, one thread": "/audit/events/?thread=long",
    "Events, the quiet team": "/audit/events/",
    "Events, search for a common word": "/audit/events/?search=object",
    "Events, search for a word in the oldest events": "/audit/events/?search=zanzibar",
    "Events, search for what the list shows": "/audit/events/?search=visitor+started",
    "Events, search for Chinese that is nowhere": "/audit/events/?search=张伟",
    "Calls": "/audit/",
    "Calls, high risk on a day last month": "/audit/?risk=high&since={day}&until={day}",
    "Calls, a rare tool": "/audit/?tool=purge",
    "Calls, a retired agent": "/audit/?agent=retired",
    "Calls, expiries, of which there are none": "/audit/?outcome=expired",
    "Calls, self-approved": "/audit/?self_approved=true",
    "Calls, a rare requester": "/audit/?requester=visitor",
    "Calls, a busy decider": "/audit/?decider=platform1",
    "Calls, the quiet team": "/audit/",
    "A call's story": "/audit/calls/{call}/",
    "Insights, 7 days": "/insights/?days=7",
    "Insights, 30 days": "/insights/",
    "Insights, 90 days": "/insights/?days=90",
}
_PLACES = {
    "request": "SELECT public_id FROM approvals_approvalrequest "
    "WHERE status = 'pending' ORDER BY id DESC LIMIT 1",
    "thread": "SELECT max(id) / 2 FROM threads_thread",
    "early_thread": "SELECT max(id) / 10 FROM threads_thread",
    "early_event": "SELECT seq / 10 FROM audit_head",
    "event": "SELECT seq / 2 FROM audit_head",
    "call": "SELECT min(story) FROM approvals_approvalrequest WHERE tool = 'purge'",
}


class Reader:
    def __init__(self, hub):
        self.client = httpx2.Client(base_url=hub.url, timeout=120, trust_env=False)
        self.sessions = {name: hub.call(session_for, name) for name in ("lead", "quiet-lead")}
        self.places = {name: execute(hub.database_url, sql)[0][0] for name, sql in _PLACES.items()}
        self.places["day"] = (datetime.now(UTC) - timedelta(30)).date()

    def load(self, label):
        """Milliseconds until the last byte."""
        session = self.sessions["quiet-lead" if "quiet team" in label else "lead"]
        # Away from UTC, where insights have the least to do.
        cookies = {"Cookie": f"reviewhub_session={session}; tz=America/New_York"}
        began = time.perf_counter()
        self.client.get(PAGES[label].format(**self.places), headers=cookies).raise_for_status()
        return 1000 * (time.perf_counter() - began)


def measure(server, rounds):
    hubs = history.hubs(server)
    for hub in hubs:
        yield "A hub of {:,} threads and {:,} events".format(*history.size(hub))
    small, large = (Reader(hub.start(runners=0)) for hub in hubs)
    try:
        for label in PAGES:
            taken = interleaved(
                2 * rounds, small=partial(small.load, label), large=partial(large.load, label)
            )
            less, more = median(taken["small"]), median(taken["large"])
            yield f"{target(label, more / less, at_most=2)} ({less:,.0f} and {more:,.0f} ms)"
    finally:
        for hub, reader in zip(hubs, (small, large), strict=True):
            reader.client.close()
            hub.stop()
