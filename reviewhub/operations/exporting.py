"""A thread's whole history as one JSON document: masked, and written a piece at a time."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import QuerySet

from reviewhub.approvals.models import ApprovalRequest
from reviewhub.files.models import Holding
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.secrets import MASK
from reviewhub.runtime.storage.records import Call
from reviewhub.threads import history
from reviewhub.threads.files import holdings_of, shown_bytes
from reviewhub.threads.models import Definition, Thread
from reviewhub.threads.steps import describe_call, describe_usage, steps_at

FORMAT = 1
_BATCH = 200
_DIGEST = re.compile(rb'"digest": "([0-9a-f]{64})"')
_encode = DjangoJSONEncoder(ensure_ascii=False).encode

_THREAD = "agent agent_version engine scripted status created_at updated_at"
_REQUEST = "agent session kind source status risk decision created_at expires_at settled_at"
_REQUEST_TEXT = (
    "tool arguments details effects question options agent_reason note reason answer edited"
)


def file_name(thread: Thread) -> str:
    return f"{re.sub(r'[^A-Za-z0-9_.=+@-]', '_', thread.public_id)[:150]}.json"


def export_thread(thread: Thread) -> Iterator[bytes]:
    """The thread as of its row, with the past that it shares if it is a fork."""
    bodies = Definition.objects.in_bulk(thread.definitions.values())
    head = {
        "format": FORMAT,
        "id": thread.public_id,
        **_pick(thread, _THREAD),
        "title": thread.mask(thread.title),
        "error": thread.mask(thread.error) or None,
        "team": thread.team.slug,
        "starter": thread.starter.username,
        "on_behalf_of": thread.on_behalf_of or None,
        "context": thread.mask(thread.context),
        "forked_from": thread.forked_from and thread.forked_from.public_id,
        "forked_at": thread.forked_at and str(thread.forked_at),
        "usage": describe_usage(thread.usage),
        "definitions": {n: thread.mask(bodies[d].body) for n, d in thread.definitions.items()},
        "state": history.state_of(thread),
        "signals": [
            {"name": s.name, "value": thread.mask(s.value), "sender": vars(Actor(*s.sender))}
            | _pick(s, "created_at")
            for s in thread.signals.order_by("pk")
        ],
        "calls_under_way": [_call(thread, call) for call in history.calls_under_way(thread)],
    }
    requests = ApprovalRequest.objects.filter(call__in=history.ledger_of(thread))
    named: set[str] = set()  # filled in as the parts before the files are written
    lists = {"checkpoints": _checkpoints(thread), "requests": _requests(requests, thread)}
    return _noting_digests(_document(head, **lists, files=_files(thread, named)), named)


def _noting_digests(pieces: Iterator[bytes], named: set[str]) -> Iterator[bytes]:
    for piece in pieces:
        named.update(digest.decode() for digest in _DIGEST.findall(piece))
        yield piece


def _files(thread: Thread, named: set[str]) -> Iterator[list[Any]]:
    """One at a time, and only those named: a fork's source may have gained others since."""
    held = holdings_of(thread).order_by("pk").values_list("file", "media_type", "pk")
    once = {(digest, media_type): pk for digest, media_type, pk in held if digest in named}
    for (digest, media_type), pk in once.items():
        data = b64encode(shown_bytes(thread, Holding.objects.get(pk=pk))).decode()
        yield [{"digest": digest, "media_type": media_type, "data": data}]


def export_requests(requests: QuerySet[ApprovalRequest]) -> Iterator[bytes]:
    """Those of outside agents, which have no thread."""
    return _document({"format": FORMAT}, requests=_requests(requests, Thread()))


def _document(head: dict[str, Any], **lists: Iterable[list[Any]]) -> Iterator[bytes]:
    yield _bytes(_encode(head)[:-1])
    for name, batches in lists.items():
        yield f',\n"{name}": ['.encode()
        for number, batch in enumerate(batches):
            yield _bytes(("," if number else "") + ",".join(f"\n{_encode(i)}" for i in batch))
        yield b"]"
    yield b"}\n"


def _bytes(text: str) -> bytes:
    return codec.clean_text(text).encode()


def _checkpoints(thread: Thread) -> Iterator[list[Any]]:
    after = 0
    while True:
        found = history.checkpoints_after(thread, after, limit=_BATCH, changes=False)
        # A later checkpoint may hold a secret that this copy of the thread does not know of.
        found = [checkpoint for checkpoint in found if checkpoint.pk <= thread.tip]
        found = next(history.with_changes(found), [])
        if not found:
            return
        after = found[-1].pk
        yield [
            {
                "id": str(at.pk),
                "parent": at.parent and str(at.parent),
                "base": at.base and str(at.base),
                **_pick(at, "kind node created_at"),
                "next": at.next_paths,
                "change": thread.mask(step.change),
                "calls": [_call(thread, call) for call in step.calls],
            }
            for at, step in zip(found, steps_at(thread, found), strict=True)
        ]


def _call(thread: Thread, call: Call) -> Any:
    more = {"path": call.path, "attempts": call.attempts, "late": thread.mask(call.late)}
    usage = {"usage": describe_usage(call.usage)} if call.kind == "model" else {}
    return describe_call(call, thread.secrets) | more | usage


def _requests(requests: QuerySet[ApprovalRequest], thread: Thread) -> Iterator[list[Any]]:
    rows = requests.select_related("team", "requester").order_by("pk")
    rows = rows.prefetch_related("decisions__user", "comments__user")
    after = 0
    while found := list(rows.filter(pk__gt=after)[:_BATCH]):
        after = found[-1].pk
        yield [_request(request, thread) for request in found]


def _request(request: ApprovalRequest, thread: Thread) -> dict[str, Any]:
    said = _pick(request, _REQUEST_TEXT)
    if request.edited:  # stored whole, for the runner
        said["edited"] = request.edited | dict.fromkeys(
            request.edited.keys() & set(request.secret_arguments), MASK
        )
    return {
        "id": request.public_id,
        "call": request.call_id and str(request.call_id),
        "team": request.team.slug,
        "requester": request.requester.username,
        **_pick(request, _REQUEST),
        **{name: thread.mask(value) for name, value in said.items()},
        "settled_by": request.author and vars(request.author),
        "decisions": [
            {"by": vote.user.username, "reason": thread.mask(vote.reason)}
            | _pick(vote, "decision created_at")
            for vote in request.decisions.all()
        ],
        "comments": [
            {
                "by": each.user.username,
                "text": thread.mask(each.text),
                "created_at": each.created_at,
            }
            for each in request.comments.all()
        ],
    }


def _pick(row: object, names: str) -> dict[str, Any]:
    return {name: getattr(row, name) for name in names.split()}
