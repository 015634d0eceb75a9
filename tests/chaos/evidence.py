"""What was seen of a chaos run from outside the hub, indexed for the checker.

The evidence is plain JSON. All its times are by this machine's clock.

    notes        what tools wrote to their own file: see `world`
    started      each session that was begun: its kind, and the refs of the calls it should make
    clicks       every decision sent, with the HTTP status that came back, or null for none
    cancels      every cancel sent, with its status
    policies     each set of rules in turn, with when it was first sent and when acknowledged
    revocations  every revocation of a grant, with the same two times
    told         what the toolbox's client was told of each call
    pages        for each open page at each lull, the cards it showed and those truly pending
    stuck        what would not come to rest once every fault was mended
    threads, requests    as the API lists them at the end
    export       the audit trail
"""

import json
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass
from math import inf

from tests.chaos.world import session_of

STATUS_AFTER = {
    "allow_once": "allowed",
    "allow_session": "allowed",
    "deny": "denied",
    "answer": "answered",
}


@dataclass(frozen=True)
class Run:
    """One entry into a tool's body. The gate let it start between `earliest` and `latest`."""

    tool: str
    ref: str
    amount: int | None
    earliest: float
    latest: float


class Evidence:
    def __init__(self, seen):
        vars(self).update(seen)
        self.request = {request["id"]: request for request in self.requests}
        self.events = [json.loads(line) for line in self.export.splitlines()]
        for event in self.events:
            event["detail"] = json.loads(event["detail"])
        self.effects = [note for note in self.notes if note["what"] == "effect"]
        self.runs = list(self._runs())
        self.decisions = grouped(filter(self._may_have_won, self.clicks), _ref_shown)
        self._grants = self._grants_by_session()
        # A set of rules may have held from when it was sent until the next was acknowledged.
        self._policy_from = [policy["sent"] for policy in self.policies]
        self._policy_until = [policy["acknowledged"] for policy in self.policies[1:]] + [inf]

    def stands(self, click):
        request = self.request.get(click["request"], {"status": None, "settled_by": None})
        by = (request["settled_by"] or {}).get("name")
        return (request["status"], by) == (STATUS_AFTER[click["decision"]], click["who"])

    def possible_rulings(self, run):
        """What the rules may have said of the run as it started: allow, ask, deny or None."""
        first = bisect_left(self._policy_until, run.earliest)
        last = bisect_right(self._policy_from, run.latest)
        return {
            next((effect for effect, amount in each["rules"].items() if amount == run.amount), None)
            for each in self.policies[first:last]
        }

    def possible_authors(self, run):
        """Who may have allowed the run as it started, named as the trail would name them."""
        if run.tool != "pay":
            return {("tool", run.tool)}
        authors = {
            ("person", click["who"])
            for click in self.decisions[run.ref]
            if click["decision"].startswith("allow")
            and (click.get("arguments") or click["shown"])["amount"] == run.amount
            and click["at"] < run.latest
        }
        rulings = self.possible_rulings(run)
        if "allow" in rulings:
            authors.add(("rule", "allow"))
        for id, given, revoked in self._grants[session_of(run.ref)] if rulings != {"ask"} else ():
            if given < run.latest and run.earliest < revoked:
                authors.add(("grant", id))
        return authors

    def _runs(self):
        nearing = {}
        for note in self.notes:
            call = note["ref"], note["pid"]
            if note["what"] == "nearing":
                nearing[call] = note["at"]
            elif note["what"] == "entered":
                times = nearing.get(call, 0), note["at"]
                yield Run(note["tool"], note["ref"], note.get("amount"), *times)

    def _may_have_won(self, click):
        """A click that got no answer counts too, if the request ended as it said."""
        refused = click["status"] is not None and 400 <= click["status"] < 500
        return not refused and self.stands(click)

    def _grants_by_session(self):
        """Each grant that a click gave, with the widest time in which it can have held."""
        ids = {
            event["detail"]["request"]: event["subject"].removeprefix("grant:")
            for event in self.events
            if event["action"] == "grant.given"
        }
        revoked = {
            each["grant"]: each["acknowledged"]
            for each in reversed(self.revocations)
            if each["acknowledged"]
        }
        grants = defaultdict(list)
        for ref, clicks in self.decisions.items():
            for click in clicks:
                if click["decision"] == "allow_session" and (id := ids.get(click["request"])):
                    grants[session_of(ref)].append((id, click["at"], revoked.get(id, inf)))
        return grants


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _ref_shown(click):
    return click["shown"]["ref"]
