"""LangGraph's long-term memory, in the hub's database. Each team has its own."""

import asyncio
import json
from collections.abc import Callable, Iterable
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)
from langgraph.store.memory import InMemoryStore

from reviewhub.core.encryption import keyring
from reviewhub.core.encryption.fields import matching
from reviewhub.integrations.langgraph.models import StoreItem
from reviewhub.runtime.basics import codec

Namespace = tuple[str, ...]

_serde = JsonPlusSerializer(pickle_fallback=False)


class TeamStore(BaseStore):
    """`in_transaction` runs a function on a thread that may use the database."""

    def __init__(
        self,
        team_id: int,
        in_transaction: Callable[[Callable[[], Any]], Any],
        writer_id: int | None = None,
    ) -> None:
        self._team_id, self._in_transaction, self._writer_id = team_id, in_transaction, writer_id

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        # Outside the transaction, so that a value that cannot be stored is the node's own error.
        prepared = [self._row_for(op) if _is_write(op) else op for op in ops]
        return [
            _filtered(op, found) if isinstance(op, SearchOp | ListNamespacesOp) else found
            for op, found in self._in_transaction(lambda: [(op, self._do(op)) for op in prepared])
        ]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _do(self, op: Op | StoreItem) -> Any:
        rows = StoreItem.objects.filter(team_id=self._team_id)
        match op:
            case StoreItem():
                StoreItem.objects.bulk_create(
                    [op],
                    update_conflicts=True,
                    unique_fields=["team", "place"],
                    update_fields=["encoding", "data", "updated_at", "written_by"],
                )
            case PutOp():  # with no value
                rows.filter(place=_place(op)).delete()
            case GetOp():
                return next(map(_item, rows.filter(place=_place(op))), None)
            case SearchOp():
                return [_item(row) for row in _under(rows, op.namespace_prefix)]
            case ListNamespacesOp():
                return [*map(_labels, rows.values_list("namespace", flat=True).distinct())]
        return None

    def _row_for(self, op: Any) -> StoreItem:
        encoding, data = _serde.dumps_typed(op.value)
        return StoreItem(
            team_id=self._team_id,
            place=_place(op),
            namespace=_written(op.namespace),
            key=op.key,
            encoding=encoding,
            data=data,
            updated_at=timezone.now(),
            written_by_id=self._writer_id,
        )


def _is_write(op: Op) -> bool:
    return isinstance(op, PutOp) and op.value is not None


def _filtered(op: SearchOp | ListNamespacesOp, found: list[Any]) -> Any:
    """LangGraph's own store applies filters, wildcards and pages, so they mean the same here."""
    scratch = InMemoryStore()
    if isinstance(op, ListNamespacesOp):
        scratch.batch(PutOp(namespace, "", {}) for namespace in found)
        return scratch.batch([op])[0]
    # All in one namespace, so that they keep their order.
    values = (item.value if isinstance(item.value, dict) else {} for item in found)
    scratch.batch(PutOp((), str(position), value) for position, value in enumerate(values))
    matches: Any = scratch.batch([op._replace(namespace_prefix=())])[0]
    items = (found[int(each.key)] for each in matches)
    return [SearchItem(i.namespace, i.key, i.value, i.created_at, i.updated_at) for i in items]


def _under(rows: QuerySet[StoreItem], prefix: Namespace) -> list[StoreItem]:
    start = _written(prefix)
    if keyring.is_on():
        rows = matching(rows, ["namespace"], lambda namespace: namespace.startswith(start))
    else:
        rows = rows.filter(namespace__startswith=start)
    found = rows.order_by("-updated_at", "-pk")
    return [row for row in found if row.namespace.startswith(start)]  # SQLite ignores case


def _item(row: StoreItem) -> Item:
    return Item(
        value=_serde.loads_typed((row.encoding, bytes(row.data))),
        key=row.key,
        namespace=_labels(row.namespace),
        created_at=row.created_at,
        updated_at=row.updated_at,
    )


def _place(op: GetOp | PutOp) -> str:
    return codec.digest(op.namespace, op.key).hex()


def _written(namespace: Namespace) -> str:
    return "".join(f"{codec.encode(label)}," for label in namespace)


def _labels(written: str) -> Namespace:
    return tuple(json.loads(f"[{written[:-1]}]"))
