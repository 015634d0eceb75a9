"""Ledger rows as the runtime's records, and back.

A tool's result is stored once, in the checkpoint. The ledger row then points to it with
`@checkpoint:start:length`, or `@@...` if the checkpoint holds it as the text of its JSON.
"""

from collections.abc import Iterable
from typing import Any

from reviewhub.core.encryption.keyring import decrypt, encrypt
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.storage import records
from reviewhub.runtime.storage.notes import Notes
from reviewhub.threads.models import Checkpoint

_WORTH_SHARING = 120

WRITTEN = [
    "checkpoint",
    "path",
    "kind",
    "name",
    "arguments",
    "status",
    "attempts",
    "result",
    "author",
    "usage",
    "effect",
    "key",
    "finished_after",
    "notes",
]


def to_row(call: records.Call, beside: records.Checkpoint | None) -> list[Any]:
    return [
        call.checkpoint,
        encrypt(call.path, repeatable=True),
        call.kind,
        call.name,
        encrypt(codec.encode(call.arguments)),
        call.status,
        call.attempts,
        encrypt(_stored(call.result, beside)),
        codec.encode(codec.fields(call.author)) if call.author else None,
        codec.encode(codec.fields(call.usage)) if call.kind == "model" else None,
        call.effect and encrypt(call.effect, repeatable=True),
        call.key and encrypt(call.key, repeatable=True),
        call.finished_after,
        encrypt(codec.encode(call.notes.to_json())),
    ]


def _stored(result: Any, beside: records.Checkpoint | None) -> str:
    text = codec.encode(result)
    if beside is not None and len(text) >= _WORTH_SHARING:
        for mark, needle in (("@", text), ("@@", codec.encode(text))):
            if (start := beside.change.find(needle)) >= 0:
                return f"{mark}{beside.id}:{start}:{len(needle)}"
    return text


def from_rows(rows: Iterable[dict[str, Any]]) -> list[records.Call]:
    """Each row has the `WRITTEN` columns as stored, with `id`, `late` and `thread`'s public id."""
    calls = []
    for row in rows:
        values = dict(row)
        for name in ("arguments", "author", "usage", "notes", "late"):
            values[name] = values[name] and codec.decode(decrypt(values[name]))
        for name in ("path", "effect", "key"):
            values[name] = values[name] and decrypt(values[name], repeatable=True)
        values["result"] = decrypt(values["result"])
        values["author"] = values["author"] and Actor(*values["author"])
        values["notes"] = Notes.from_json(values["notes"])
        values["usage"] = Usage(*values["usage"] or ())
        calls.append(records.Call(**values))
    _read_results(calls)
    return calls


def _read_results(calls: list[records.Call]) -> None:
    spans = {
        call: [int(part) for part in call.result.lstrip("@").split(":")]
        for call in calls
        if call.result.startswith("@")
    }
    ids = {span[0] for span in spans.values()}
    changes = dict(Checkpoint.objects.filter(pk__in=ids).values_list("id", "change")) if ids else {}
    for call in calls:
        text = call.result
        if call in spans:
            id, start, length = spans[call]
            text = changes[id][start : start + length]
            if call.result.startswith("@@"):
                text = codec.decode(text)
        call.result = codec.decode(text)
