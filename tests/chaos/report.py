"""The figures of a chaos run, which say how much it has put the hub through."""

import statistics
from collections import Counter

from tests.chaos.checker import ref_of
from tests.chaos.evidence import Evidence
from tests.chaos.world import session_of


def figures(seen):
    evidence = Evidence(seen)
    cards = Counter(request["kind"] for request in evidence.requests)
    replies = Counter(click["status"] for click in evidence.clicks)
    actions = Counter(event["action"] for event in evidence.events)
    payments = [event for event in evidence.events if event["tool"] == "pay"]
    authors = Counter((event["action"], event["actor_kind"]) for event in payments)
    gated = gated_calls(evidence)
    delays = [delay for delay in evidence.takeovers if delay is not None] or [0]
    return {
        "sessions": len(evidence.started),
        "threads cancelled": actions["thread.cancelled"],
        "gated calls": gated.total(),
        **{f"  {kind}": count for kind, count in sorted(gated.items())},
        "approval cards": cards["approval"],
        **{f"started by a {by}": authors["call.started", by] for by in ("person", "rule", "grant")},
        "denied by a rule": authors["call.denied", "rule"],
        "  after a person had allowed it": _overruled(evidence, payments),
        "outside approvals that lapsed unused": authors["call.denied", "system"],
        "effects": len(evidence.effects),
        "unknown outcomes put to a person": cards["unknown_outcome"],
        "decisions acknowledged": replies[200],
        "decisions that lost a race": replies[409],
        "decisions with no answer, or a 503": replies[None] + replies[503],
        "rules added": actions["rule.added"],
        "rules deleted": actions["rule.deleted"],
        "grants given": actions["grant.given"],
        "grants revoked": actions["grant.revoked"],
        "replies with status 500": evidence.server_errors,
        "model requests refused as malformed": len(evidence.refused_by_the_model),
        "audit events": len(evidence.events),
        "page inspections": len(evidence.pages),
        "threads taken over": len(evidence.takeovers),
        "  seconds after the fault, median and most": (statistics.median(delays), max(delays)),
        **{f"fault: {name}": count for name, count in evidence.faults.items()},
    }


def gated_calls(evidence):
    """By kind of caller, the payments that the gate judged. Each counts once."""
    refs = {ref_of(event) for event in evidence.events if event["tool"] == "pay"} - {None}
    sessions = (evidence.started.get(session_of(ref)) for ref in refs)
    return Counter(session["kind"] for session in sessions if session)


def _overruled(evidence, payments):
    denied = (e for e in payments if (e["action"], e["actor_kind"]) == ("call.denied", "rule"))
    return sum(bool(evidence.decisions[ref_of(event)]) for event in denied)
