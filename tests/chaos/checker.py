"""Judges a chaos run by what was seen from outside. It imports nothing from ReviewHub.

The same checks hold for every kind of caller. `evidence` says what they have to go by.
"""

import re
from collections import Counter
from datetime import datetime
from itertools import pairwise

from tests.audit.outsider import intact
from tests.chaos.evidence import STATUS_AFTER, Evidence, Run, grouped

CARDS_TO_A_PAGE = 50
_LONGEST_FREEZE = 15  # seconds


def check(seen):
    """What was found against each promise. A clean run has only empty lists."""
    evidence = Evidence(seen)
    return {name: list(find(evidence)) for name, find in PROMISES.items()}


def runs_without_an_allow(evidence):
    for run in evidence.runs:
        if not evidence.possible_authors(run):
            yield f"{run.ref} began to pay {run.amount} with no person, rule or grant allowing it"


def runs_under_a_deny_rule(evidence):
    for run in evidence.runs:
        if run.tool == "pay" and evidence.possible_rulings(run) == {"deny"}:
            yield f"{run.ref} began to pay {run.amount} after a rule against that was acknowledged"


def repeated_effects(evidence):
    for ref, times in Counter(effect["ref"] for effect in evidence.effects).items():
        if times > 1:
            yield f"{ref} took effect {times} times"


def lost_decisions(evidence):
    logged = {(e["subject"], e["action"], e["actor_name"]) for e in evidence.events}
    acknowledged = [click for click in evidence.clicks if click["status"] == 200]
    for id, winners in Counter(click["request"] for click in acknowledged).items():
        if winners > 1:
            yield f"{winners} decisions on request {id} were acknowledged"
    for click in acknowledged:
        id, status = click["request"], STATUS_AFTER[click["decision"]]
        if not evidence.stands(click):
            yield f"request {id} is not {status} by {click['who']}"
        if (f"request:{id}", f"request.{status}", click["who"]) not in logged:
            yield f"the trail lacks {click['who']}'s decision on request {id}"
    statuses = {thread["id"]: thread["status"] for thread in evidence.threads}
    for cancel in evidence.cancels:
        if cancel["status"] == 200 and statuses.get(cancel["thread"]) != "cancelled":
            yield f"{cancel['thread']} was cancelled, and is {statuses.get(cancel['thread'])}"


def lost_policy_changes(evidence):
    revoked = {e["subject"] for e in evidence.events if e["action"] == "grant.revoked"}
    for each in evidence.revocations:
        if each["acknowledged"] and f"grant:{each['grant']}" not in revoked:
            yield f"the trail lacks the revocation of grant {each['grant']}"
    made = Counter()
    for before, after in pairwise(set(policy["rules"]) for policy in evidence.policies):
        made.update(("rule.added", name) for name in after - before)
        made.update(("rule.deleted", name) for name in before - after)
    of_rules = (event for event in evidence.events if event["action"].startswith("rule."))
    logged = Counter((event["action"], event["detail"]["name"]) for event in of_rules)
    for change in made | logged:
        if made[change] != logged[change]:
            yield f"{change} was acknowledged {made[change]} times, and logged {logged[change]}"


def outcomes_without_an_author(evidence):
    """The trail names someone for each call that ran or was refused, and they can have done it."""
    starts = grouped((e for e in evidence.events if e["action"] == "call.started"), ref_of)
    for run in evidence.runs:
        named = {_author(event) for event in starts[run.ref]}
        # A hosted call starts in the trail as its interrupt is answered. It is judged again just
        # before its body, but the trail keeps the first author. So any earlier time will do here.
        if not named & evidence.possible_authors(Run(run.tool, run.ref, run.amount, 0, run.latest)):
            yield f"{run.ref} ran, and the trail names {named or 'nobody'} for that"
    accounted_for = {effect["ref"] for effect in evidence.effects} | set(_refused(evidence))
    cancelled = {cancel["thread"] for cancel in evidence.cancels}
    for id, session in evidence.started.items():
        for ref in set(session["refs"]) - accounted_for if id not in cancelled else ():
            yield f"{ref} neither ran nor was refused by anyone who could"


def _refused(evidence):
    """The calls that a person or a rule denied, or whose allow ended before it was used."""
    for ref, clicks in evidence.decisions.items():
        if any(click["decision"] == "deny" for click in clicks):
            yield ref
    for event in (each for each in evidence.events if each["action"] == "call.denied"):
        if _is_by_the_deny_rule(evidence, event) or _is_a_lapsed_approval(evidence, event):
            yield ref_of(event)


def _is_by_the_deny_rule(evidence, denial):
    if _author(denial) != ("rule", "deny"):
        return False
    at, call = datetime.fromisoformat(denial["at"]).timestamp(), denial["detail"]["arguments"]
    # A freeze can come between the reading of the rules and the writing of the event.
    run = Run("pay", call["ref"], call["amount"], at - _LONGEST_FREEZE, at)
    return "deny" in evidence.possible_rulings(run)


def _is_a_lapsed_approval(evidence, denial):
    """An outside agent cannot be made to wait again. But a person's yes never lapses here."""
    is_outside = denial["actor_id"] == "gate" and not denial["thread"]
    return is_outside and not evidence.decisions[ref_of(denial)]


def untrue_results(evidence):
    ran = {effect["ref"] for effect in evidence.effects}
    for ref, text in evidence.told.items():
        says_it_ran = "went out" in text or "did go out" in text
        if says_it_ran != (ref in ran) and "may or may not" not in text:
            yield f"{ref} {'ran' if ref in ran else 'did not run'}, and its client was told: {text}"


def stuck_work(evidence):
    yield from (f"{id} would not come to rest" for id in evidence.stuck)
    cancelled = {cancel["thread"] for cancel in evidence.cancels}
    for thread in evidence.threads:
        id, status = thread["id"], thread["status"]
        if status != "done" and not (status == "cancelled" and id in cancelled):
            yield f"{id} is {status}: {thread['error']}"
    listed = {thread["id"] for thread in evidence.threads}
    for id, session in evidence.started.items():
        if session["kind"] not in ("outside", "toolbox") and id not in listed:
            yield f"{id} is missing"
    for request in evidence.requests:
        if request["status"] == "pending":
            yield f"request {request['id']} of {request['thread']} is still pending"


def work_done_twice_or_after_the_end(evidence):
    # A card that a grant settled may be followed by another, since the grant can be revoked.
    cards = Counter(
        request["arguments"]["ref"]
        for request in evidence.requests
        if request["kind"] == "approval" and (request["settled_by"] or {}).get("kind") != "grant"
    )
    yield from (f"{ref} had {count} cards" for ref, count in cards.items() if count > 1)
    # These only account for work that was under way at a cancel, or for what outlasts a thread.
    afterwards = ("call.late", "call.interrupted", "grant.revoked")
    events = (e for e in evidence.events if e["thread"] and e["action"] not in afterwards)
    for thread, story in grouped(events, lambda event: event["thread"]).items():
        actions = [event["action"] for event in story]
        if {"thread.done", "thread.cancelled", "thread.failed"} & set(actions[:-1]):
            yield f"{thread} went on after its end: {', '.join(actions[-4:])}"


def untrue_pages(evidence):
    return filter(None, map(fault_of_page, evidence.pages))


def fault_of_page(page):
    shown, true = page["shown"], set(page["true"])
    sound = true.issuperset(shown) and len(set(shown)) == len(shown)
    if sound and len(shown) >= min(len(true), CARDS_TO_A_PAGE) and page["count"] == len(true):
        return None
    return (
        f"{page['url']} showed {len(shown)} cards, {len(set(shown) - true)} of them stale, "
        f"and a count of {page['count']}, when {len(true)} were pending"
    )


def broken_chain(evidence):
    if not (evidence.export and intact(evidence.export)):
        yield "the exported trail does not verify"


def ref_of(event):
    return event["detail"].get("arguments", {}).get("ref")


def _author(event):
    kind = event["actor_kind"]
    if kind == "rule":
        return kind, re.search("“(.*)”", event["actor_name"])[1]
    return kind, event["actor_id" if kind in ("grant", "tool") else "actor_name"]


PROMISES = {
    "no call starts without an allow that holds then": runs_without_an_allow,
    "no call starts under a deny rule": runs_under_a_deny_rule,
    "no effect twice": repeated_effects,
    "no acknowledged decision lost": lost_decisions,
    "no acknowledged change of policy lost": lost_policy_changes,
    "every outcome has its author": outcomes_without_an_author,
    "a toolbox tells its client the truth": untrue_results,
    "nothing stuck": stuck_work,
    "no second card, and nothing after a thread's end": work_done_twice_or_after_the_end,
    "every open page shows the true inbox": untrue_pages,
    "the chain verifies": broken_chain,
}
