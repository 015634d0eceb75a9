"""The threads that really run: through the API, with the gate and the trail on."""

import random
import secrets
from typing import NamedTuple

TEAMS = ("platform", "platform", "support", "finance")
REVIEWERS = 5  # in each team
_CALLS = {"ops": "push", "mail": "send", "travel": "book"}


class Originals(NamedTuple):
    """Ids of threads, by the part that their copies play."""

    usual: list[str]
    waiting: list[str]
    retired: list[str]  # an agent and a tool that were busy once
    rare: list[str]  # never copied: the oldest rows, which a search finds last


def play(hub):
    people = {
        team: [hub.add_user(f"{team}{n}", team=team).api for n in range(REVIEWERS)]
        for team in sorted(set(TEAMS))
    }
    visitor = hub.add_user("visitor", team="platform").api
    quiet = hub.add_user("quiet-lead", "lead", "quiet").api
    hub.call(_set_up)
    hub.start()
    rng = random.Random(1)

    def run(api, agent, calls, *decisions, id=None, ends="done"):
        thread = api.start(agent, " ".join(calls), id=id or secrets.token_hex(8))
        for decision in decisions:
            api.decide(api.wait_for_request(thread), decision, reason="")
        api.wait_for_status(thread, ends)
        return thread

    def usual(n, *decisions, ends="done"):
        api, agent = rng.choice(people[TEAMS[n % 4]]), list(_CALLS)[n % 3]
        calls = [*rng.choices(("read", "search"), k=4), _CALLS[agent]]
        if decisions == ("allow_session",):
            calls.append(_CALLS[agent])
        return run(api, agent, calls + ["note"] * (n % 5 < 3), *decisions, ends=ends)

    votes = ["allow_once"] * 8 + ["deny", "allow_once", "allow_session"]
    played = Originals(
        rare=[
            run(visitor, "rare", ["wipe", "purge:zanzibar"], "deny", id="rare"),
            run(visitor, "rare", ["purge"], id="rare-waiting", ends="waiting"),
            run(quiet, "ops", ["read"], id="quiet"),
            run(visitor, "ops", ["read"] * 100, id="long"),
        ],
        usual=[usual(n, votes[n % len(votes)]) for n in range(66)],
        waiting=[usual(n, ends="waiting") for n in range(12)],
        retired=[
            run(api, "retired", ["read"] * 4 + ["fax"], "allow_once") for api in people["platform"]
        ],
    )
    hub.stop()
    return played


def _set_up():
    from reviewhub.accounts.models import Membership, Team, User
    from reviewhub.approvals.models import Rule

    lead = User.objects.create_user("lead")
    for team in Team.objects.filter(slug__in=("platform", "support")):
        Membership.objects.create(user=lead, team=team, role="lead")
    Rule.objects.create(name="Notes are harmless", effect="allow", tool="note")
