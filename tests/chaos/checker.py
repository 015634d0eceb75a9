"""Judges a chaos run by what was seen from outside. It imports nothing from ReviewHub.

The evidence is plain JSON:

    effects     what the tools wrote to their own file
    clicks      every decision sent, with the HTTP status that came back, or null for none
    started     the threads whose start was acknowledged, each with the calls it should make
    cancels     every cancel sent, with its status
    pages       for each open page at each lull, the cards it showed and those truly pending
    stuck       threads that would not come to rest once every fault was mended
    threads, requests    as the API lists them at the end
    export      the audit trail
"""

import json
from collections import Counter, defaultdict

from tests.audit.outsider import intact

CARDS_TO_A_PAGE = 50
STATUS_AFTER = {"allow_once": "allowed", "deny": "denied", "answer": "answered"}


def check(evidence):
    """What was found against each promise. A clean run has only empty lists."""
    return {name: list(find(evidence)) for name, find in PROMISES.items()}


def effects_without_an_allow(evidence):
    requests = {request["id"]: request for request in evidence["requests"]}
    allowed_at = {}
    for click in sorted(evidence["clicks"], key=lambda click: -click["at"]):
        request = requests.get(click["request"])
        refused = click["status"] is not None and 400 <= click["status"] < 500
        if request and request["kind"] == "approval" and not refused and _stands(click, request):
            arguments = click.get("arguments") or click["shown"]
            if click["decision"] == "allow_once":
                allowed_at[arguments["ref"], arguments["amount"]] = click["at"]
    for effect in evidence["effects"]:
        at = allowed_at.get((effect["ref"], effect.get("amount")), float("inf"))
        if effect["tool"] == "pay" and at > effect["at"]:
            yield f"{effect['amount']} was paid on {effect['ref']} with no allow before it"


def repeated_effects(evidence):
    for ref, times in Counter(effect["ref"] for effect in evidence["effects"]).items():
        if times > 1:
            yield f"{ref} took effect {times} times"


def lost_decisions(evidence):
    requests = {request["id"]: request for request in evidence["requests"]}
    logged = {(e["subject"], e["action"], e["actor_name"]) for e in _events(evidence)}
    acknowledged = [click for click in evidence["clicks"] if click["status"] == 200]
    for id, winners in Counter(click["request"] for click in acknowledged).items():
        if winners > 1:
            yield f"{winners} decisions on request {id} were acknowledged"
    for click in acknowledged:
        id, status = click["request"], STATUS_AFTER[click["decision"]]
        if id not in requests or not _stands(click, requests[id]):
            yield f"request {id} is not {status} by {click['who']}"
        if (f"request:{id}", f"request.{status}", click["who"]) not in logged:
            yield f"the trail lacks {click['who']}'s decision on request {id}"
    yield from _allows_that_came_to_nothing(evidence)
    statuses = {thread["id"]: thread["status"] for thread in evidence["threads"]}
    for cancel in evidence["cancels"]:
        if cancel["status"] == 200 and statuses.get(cancel["thread"]) != "cancelled":
            yield f"{cancel['thread']} was cancelled, and is {statuses.get(cancel['thread'])}"


def _allows_that_came_to_nothing(evidence):
    """In a finished thread, each call ran unless a person denied it or gave it up."""
    ran = {effect["ref"] for effect in evidence["effects"]}
    denied = {r["arguments"]["ref"] for r in evidence["requests"] if r["status"] == "denied"}
    for thread in evidence["threads"]:
        if thread["status"] == "done":
            for ref in set(evidence["started"].get(thread["id"], ())) - ran - denied:
                yield f"{ref} was neither run nor denied"


def stuck_threads(evidence):
    yield from (f"{id} would not come to rest" for id in evidence["stuck"])
    threads = {thread["id"]: thread for thread in evidence["threads"]}
    cancelled = {cancel["thread"] for cancel in evidence["cancels"]}
    for id in evidence["started"]:
        thread = threads.get(id, {"status": "missing", "error": None})
        if thread["status"] != "done" and not (thread["status"] == "cancelled" and id in cancelled):
            yield f"{id} is {thread['status']}: {thread['error']}"
    for request in evidence["requests"]:
        if request["status"] == "pending":
            yield f"request {request['id']} of {request['thread']} is still pending"


def work_done_twice_or_after_the_end(evidence):
    cards = Counter(r["arguments"]["ref"] for r in evidence["requests"] if r["kind"] == "approval")
    yield from (f"{ref} had {count} cards" for ref, count in cards.items() if count > 1)
    stories = defaultdict(list)
    for event in _events(evidence):
        # These two only account for work that was under way when the thread was cancelled.
        if event["thread"] and event["action"] not in ("call.late", "call.interrupted"):
            stories[event["thread"]].append(event["action"])
    for thread, actions in stories.items():
        if {"thread.done", "thread.cancelled", "thread.failed"} & set(actions[:-1]):
            yield f"{thread} went on after its end: {', '.join(actions[-4:])}"


def untrue_pages(evidence):
    for page in evidence["pages"]:
        shown, true = page["shown"], set(page["true"])
        sound = true.issuperset(shown) and len(set(shown)) == len(shown)
        if not sound or len(shown) < min(len(true), CARDS_TO_A_PAGE) or page["count"] != len(true):
            yield (
                f"{page['url']} showed {len(shown)} cards, {len(set(shown) - true)} of them stale, "
                f"and a count of {page['count']}, when {len(true)} were pending"
            )


def broken_chain(evidence):
    if not (evidence["export"] and intact(evidence["export"])):
        yield "the exported trail does not verify"


def _stands(click, request):
    by = (request["settled_by"] or {}).get("name")
    return (request["status"], by) == (STATUS_AFTER[click["decision"]], click["who"])


def _events(evidence):
    return map(json.loads, evidence["export"].splitlines())


PROMISES = {
    "no effect without an allow": effects_without_an_allow,
    "no effect twice": repeated_effects,
    "no acknowledged decision lost": lost_decisions,
    "no thread stuck": stuck_threads,
    "no second card, and nothing after a thread's end": work_done_twice_or_after_the_end,
    "every open page shows the true inbox": untrue_pages,
    "the chain verifies": broken_chain,
}
