"""Finding, copying and deleting the rows of LangGraph's checkpoints."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db.models import QuerySet

from reviewhub.core import db
from reviewhub.integrations.langgraph import pieces
from reviewhub.integrations.langgraph.models import (
    Saved,
    SavedCheckpoint,
    SavedPiece,
    SavedValue,
    SavedWrite,
)


def values_of(row: SavedCheckpoint) -> list[SavedValue]:
    found = SavedValue.objects.filter(
        thread_id=row.thread_id, namespace=row.namespace, version__in=set(row.versions.values())
    )
    return [value for value in found if row.versions.get(value.channel) == value.version]


def writes_of(row: SavedCheckpoint) -> QuerySet[SavedWrite]:
    return SavedWrite.objects.filter(
        thread_id=row.thread_id, namespace=row.namespace, checkpoint_id=row.checkpoint_id
    )


def ancestors_of(place: dict[str, Any], checkpoint_id: str | None) -> list[SavedCheckpoint]:
    """From its parent back to the first. With no id, those of the newest checkpoint."""
    rows = SavedCheckpoint.objects.filter(**place).only("checkpoint_id", "parent_id", "versions")
    by_id = {row.checkpoint_id: row for row in rows.order_by("pk")}
    found, row = [], by_id.get(checkpoint_id or next(reversed(by_id), ""))
    while row and (row := by_id.get(row.parent_id)):
        found.append(row)
    return found


def since_last_value(
    place: dict[str, Any], ancestors: Sequence[SavedCheckpoint], channel: str
) -> tuple[SavedValue | None, list[list[SavedWrite]]]:
    """A delta channel's last stored value, and the writes of each step since, oldest first."""
    values = SavedValue.objects.filter(**place, channel=channel)
    stored = set(values.values_list("version", flat=True))
    seed = None
    steps: dict[str, list[SavedWrite]] = {}
    for row in ancestors:
        steps[row.checkpoint_id] = []
        if row.versions.get(channel) in stored:
            seed = values.get(version=row.versions[channel])
            break
    among = db.value_list(list(steps), "text")
    for write in SavedWrite.objects.filter(**place, channel=channel, checkpoint_id__in=among):
        steps[write.checkpoint_id].append(write)
    return seed, list(reversed(steps.values()))


def upsert(table: Any, rows: Sequence[Saved], key: list[str], *more: str) -> None:
    table.objects.bulk_create(
        rows,
        update_conflicts=True,
        unique_fields=["thread_id", "namespace", *key],
        update_fields=["encoding", "data", *more],
    )


def copy(rows: Iterable[Any], thread_id: str, owner_id: int | None) -> None:
    for row in rows:
        parts = pieces.parts_of(row)
        row.pk, row.thread_id, row.owner_id = None, thread_id, owner_id
        pieces.store(row, parts)
        type(row).objects.bulk_create([row], ignore_conflicts=True)


def forget(rows: QuerySet[SavedCheckpoint]) -> None:
    """Delete checkpoints with their writes, and the values that no other checkpoint holds."""
    places = set()
    for row in rows.defer("data"):
        places.add((row.thread_id, row.namespace))
        writes_of(row).delete()
        row.delete()
    for thread_id, namespace in places:
        here = {"thread_id": thread_id, "namespace": namespace}
        left = SavedCheckpoint.objects.filter(**here).values_list("versions", flat=True)
        held = {pair for versions in left for pair in versions.items()}
        for value in SavedValue.objects.filter(**here).defer("data"):
            if (value.channel, value.version) not in held:
                value.delete()
    for thread_id in {thread_id for thread_id, _ in places}:
        _forget_unused_pieces(thread_id)


def _forget_unused_pieces(thread_id: str) -> None:
    is_recipe = {"thread_id": thread_id, "encoding__startswith": pieces.RECIPE}
    recipes = [*SavedValue.objects.filter(**is_recipe), *SavedWrite.objects.filter(**is_recipe)]
    used = {number for row in recipes for number in pieces.numbers_in(row)}
    for piece in SavedPiece.objects.filter(thread_id=thread_id).only("number"):
        if piece.number not in used:
            piece.delete()
