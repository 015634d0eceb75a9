"""Two threads side by side: where they part, and what each did from there."""

from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.storage import records
from reviewhub.threads import history
from reviewhub.threads.models import Checkpoint, Thread
from reviewhub.threads.results import result_of
from reviewhub.threads.steps import as_messages, describe_call, describe_usage, verdict_of, words_of

MOST_CALLS = 200
MOST_ITEMS = 50

_ASKING = ("confirm", "question", "breakpoint")


def compare(a: Thread, b: Thread) -> dict[str, Any]:
    """Plain JSON, masked. Threads that share no past are compared from their beginnings."""
    secrets = history.secrets_of([a, b])
    parting = _parting(a, b)
    since = parting.pk if parting else 0
    states = [secrets.mask(history.state_of(thread)) for thread in (a, b)]
    return {
        "parted_at": parting
        and {
            "id": str(parting.pk),
            "thread": parting.thread.public_id,
            "node": parting.node,
            "next": parting.next_paths,
        },
        "a": _side(a, since, states[0], secrets),
        "b": _side(b, since, states[1], secrets),
        "state": _differences(*states),
    }


def _parting(a: Thread, b: Thread) -> Checkpoint | None:
    """The newest checkpoint in both histories."""
    theirs = {owner.pk: last for owner, last in b.lineage()}
    for owner, last in a.lineage():
        if owner.pk in theirs:
            rows = Checkpoint.objects.select_related("thread").defer("change", "snapshot")
            return rows.get(pk=min(last, theirs[owner.pk], owner.tip))
    return None


def _side(thread: Thread, since: int, state: dict[str, Any], secrets: Secrets) -> dict[str, Any]:
    # A fork inside a subgraph copies the enclosing node's calls, so each place counts once.
    rows = history.ledger_of(thread, since).order_by("-pk")
    columns = rows.values_list("checkpoint", "path", "pk", "kind", "usage")
    entries = sorted({row[:2]: row[2:] for row in columns}.values())
    usage = sum((Usage(*used) for _, _, used in entries if used), Usage())
    acts = [pk for pk, kind, _ in entries if kind == "tool" or kind in _ASKING]
    calls = history.read_calls(thread, acts[:MOST_CALLS])
    questions = dict(rows.filter(kind="question").values_list("pk", "requests__question"))
    return {
        "id": thread.public_id,
        "title": secrets.mask(thread.title),
        "status": thread.status,
        "scripted": thread.scripted,
        "error": secrets.mask(thread.error) or None,
        "calls": [describe_call(call, secrets) for call in calls if call.kind == "tool"],
        "decisions": [
            _decision(call, questions.get(call.id), secrets) for call in calls if _decided(call)
        ],
        "calls_left_out": len(acts) - len(calls),
        "usage": describe_usage(usage),
        "answer": _answer(thread, state, secrets),
        "result": result_of(thread, secrets),
    }


def _decided(call: records.Call) -> bool:
    return bool(verdict_of(call)) and call.author is not None and call.author.kind != "system"


def _decision(call: records.Call, question: str | None, secrets: Secrets) -> dict[str, Any]:
    described = describe_call(call, secrets)
    return {
        "call": described["id"],
        **{name: described[name] for name in ("kind", "name", "verdict", "author")},
        "question": secrets.mask(question) or None,
        "answer": described["result"] if described["verdict"] == "answered" else None,
        "reason": secrets.mask(call.notes.reason) or None,
        "edited": list(call.notes.edited),
    }


def _answer(thread: Thread, state: dict[str, Any], secrets: Secrets) -> Any:
    """A finished agent's last words, or what a finished graph's last node wrote."""
    if thread.status != "done":
        return None
    messages = as_messages(state.get("messages"))
    if messages and messages[-1]["role"] == "assistant":
        return words_of(messages[-1])
    return secrets.mask(history.writes_of(thread, Checkpoint.objects.get(pk=thread.head))) or None


def _differences(a: dict[str, Any], b: dict[str, Any]) -> list[dict[str, Any]]:
    """Each field that differs. Of two lists, the items that begin both are only counted."""
    found = []
    for key in a | b:
        sides = {name: state[key] for name, state in (("a", a), ("b", b)) if key in state}
        if len(sides) == 2 and codec.same(a[key], b[key]):
            continue
        shared = left_out = 0
        if type(a.get(key)) is list and type(b.get(key)) is list:
            shared = codec.shared_start(a[key], b[key])
            left_out = sum(len(items[shared + MOST_ITEMS :]) for items in sides.values())
            sides = {name: items[shared : shared + MOST_ITEMS] for name, items in sides.items()}
        found.append({"field": key, "shared_items": shared, "items_left_out": left_out, **sides})
    return found
