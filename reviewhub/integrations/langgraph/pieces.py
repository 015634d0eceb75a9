"""Stores each message of a thread once, though LangGraph saves the whole list at every step.

A value's bytes are cut where its messages and its lists' items lie. Those *pieces* go into a table
of their own, numbered in the order in which the thread first had them. The value's row keeps a
*recipe*: the bytes between the pieces, and ranges of their numbers. So a transcript of any length
is one range, and loading gives back exactly the bytes that the serializer wrote.
"""

import dataclasses
import hashlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import ormsgpack
from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.types import Send
from pydantic import BaseModel

from reviewhub.integrations.langgraph.models import Saved, SavedPiece

RECIPE = "pieces+"  # comes before the serializer's own name for the encoding
_SMALLEST = 48  # bytes. A shorter piece would cost more as a row than it saves
_MOST_ITEMS = 20_000  # a longer list is data, not a transcript
_DEEPEST = 6


class Part(NamedTuple):
    data: bytes
    is_piece: bool


def cut(serde: SerializerProtocol, value: Any, data: bytes) -> list[Part]:
    """`data`, which is the serialized value, in parts."""
    parts, done = [], 0
    for item in _items_in(value):
        try:
            piece = serde.dumps_typed(item)[1]
        except TypeError:
            # The item cannot be serialized alone, so it gets no piece of its own.
            continue
        if len(piece) >= _SMALLEST and (start := data.find(piece, done)) >= 0:
            parts += [Part(data[done:start], False), Part(piece, True)]
            done = start + len(piece)
    return [part for part in (*parts, Part(data[done:], False)) if part.data]


def _items_in(value: Any, depth: int = 0) -> Iterator[Any]:
    """Its messages, and the other items of its lists, in the order in which they are written."""
    inside: Iterable[Any] = ()
    if isinstance(value, BaseMessage):
        yield value
    elif isinstance(value, list):
        for item in value if len(value) <= _MOST_ITEMS else ():
            yield from _items_in(item.arg, depth + 1) if isinstance(item, Send) else [item]
    elif isinstance(value, dict):
        inside = value.values()
    elif isinstance(value, tuple):
        inside = value
    elif isinstance(value, Send):
        inside = [value.arg]
    elif isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
        inside = getattr(value, "__dict__", {}).values()
    for each in inside if depth < _DEEPEST else ():
        yield from _items_in(each, depth + 1)


def store(row: Saved, parts: list[Part]) -> Saved:
    """Store the pieces that the row's thread lacks, and make the row a recipe."""
    pieces = {part.data: _digest(part.data) for part in parts if part.is_piece}
    if not pieces:
        return row
    numbers = _numbered(row, pieces)
    recipe: list[Any] = []
    for part in parts:
        number = numbers[pieces[part.data]] if part.is_piece else None
        if number and recipe and isinstance(recipe[-1], list) and recipe[-1][1] == number - 1:
            recipe[-1][1] = number
        else:
            recipe.append([number, number] if number else part.data)
    row.encoding, row.data = RECIPE + row.encoding.removeprefix(RECIPE), ormsgpack.packb(recipe)
    return row


def _numbered(row: Saved, pieces: dict[bytes, str]) -> dict[str, int]:
    stored = SavedPiece.objects.filter(thread_id=row.thread_id).values_list("digest", "number")
    while True:  # again after each insert, since another writer may have taken a number
        numbers = dict(stored.all())
        missing = [data for data, digest in pieces.items() if digest not in numbers]
        if not missing:
            return numbers
        first = max((number for _, number in stored.all()), default=0) + 1
        place = {"owner_id": row.owner_id, "thread_id": row.thread_id}
        rows = (
            SavedPiece(**place, number=number, digest=pieces[data], data=data)
            for number, data in enumerate(missing, first)
        )
        SavedPiece.objects.bulk_create(rows, ignore_conflicts=True)


def parts_of(row: Saved) -> list[Part]:
    if not row.encoding.startswith(RECIPE):
        return [Part(bytes(row.data), False)]
    recipe, wanted = ormsgpack.unpackb(bytes(row.data)), numbers_in(row)
    rows = SavedPiece.objects.filter(
        thread_id=row.thread_id, number__range=(min(wanted), max(wanted))
    )
    pieces = dict(rows.values_list("number", "data"))
    parts = []
    for step in recipe:
        if isinstance(step, bytes):
            parts.append(Part(step, False))
        else:
            parts += [Part(bytes(pieces[number]), True) for number in range(step[0], step[1] + 1)]
    return parts


def whole(row: Saved) -> tuple[str, bytes]:
    """The encoding and the bytes, as the serializer gave them."""
    return row.encoding.removeprefix(RECIPE), b"".join(part.data for part in parts_of(row))


def numbers_in(row: Saved) -> set[int]:
    ranges = (step for step in ormsgpack.unpackb(bytes(row.data)) if isinstance(step, list))
    return {number for first, last in ranges for number in range(first, last + 1)}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
