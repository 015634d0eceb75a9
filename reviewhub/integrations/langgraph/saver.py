"""A LangGraph checkpoint saver on Django models."""

import builtins
import secrets
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

from asgiref.sync import sync_to_async
from django.db import transaction
from django.db.models import Max, QuerySet
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
    PendingWrite,
    get_checkpoint_id,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from reviewhub.integrations.langgraph import pieces
from reviewhub.integrations.langgraph.models import (
    Saved,
    SavedCheckpoint,
    SavedPiece,
    SavedValue,
    SavedWrite,
)
from reviewhub.integrations.langgraph.saved_rows import (
    ancestors_of,
    copy,
    forget,
    since_last_value,
    upsert,
    values_of,
    writes_of,
)

T = TypeVar("T")

_Unsaved = tuple[Any, list[pieces.Part]]  # a row, and the parts of its data
_TABLES = (SavedCheckpoint, SavedValue, SavedWrite)


class DjangoSaver(BaseCheckpointSaver[str]):
    """Every use of the database passes through `_read` or `_write`, for a subclass to redirect."""

    owner_id: int | None = None

    def __init__(self) -> None:
        super().__init__(serde=JsonPlusSerializer(pickle_fallback=False))

    def _read(self, work: Callable[[], T]) -> T:
        return work()

    def _write(self, work: Callable[[], T]) -> T:
        with transaction.atomic():
            return work()

    async def _soon(self, method: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        return await sync_to_async(method)(*args, **kwargs)

    def get_next_version(self, current: str | None, channel: None) -> str:
        # The random part keeps two branches from one checkpoint from sharing a version.
        count = int(str(current or 0).partition(".")[0])
        return f"{count + 1:010}.{secrets.token_hex(6)}"

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        rows = SavedCheckpoint.objects.filter(**_place(config))
        if wanted := get_checkpoint_id(config):
            rows = rows.filter(checkpoint_id=wanted)
        return self._read(lambda: next(map(self._load, rows.order_by("-pk")[:1]), None))

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        given = config["configurable"] if config else {}
        wanted = {
            "thread_id": given.get("thread_id"),
            "namespace": given.get("checkpoint_ns"),
            "checkpoint_id": given.get("checkpoint_id"),
            "checkpoint_id__lt": get_checkpoint_id(before) if before else None,
        }
        rows = SavedCheckpoint.objects.filter(**{k: v for k, v in wanted.items() if v is not None})

        def matches(row: SavedCheckpoint) -> bool:
            _, metadata = self._value_in(row)
            return all(metadata.get(key) == value for key, value in (filter or {}).items())

        found = (self._load(row) for row in _lazily(rows.order_by("-pk")) if matches(row))
        return iter(self._read(lambda: [*islice(found, limit)]))

    def _load(self, row: SavedCheckpoint) -> CheckpointTuple:
        checkpoint, metadata = self._value_in(row)
        checkpoint["channel_values"] = {v.channel: self._value_in(v) for v in values_of(row)}
        return CheckpointTuple(
            address(row.thread_id, row.namespace, row.checkpoint_id),
            checkpoint,
            metadata,
            address(row.thread_id, row.namespace, row.parent_id) if row.parent_id else None,
            self._pending(writes_of(row)),
        )

    def _value_in(self, row: Saved) -> Any:
        return self.serde.loads_typed(pieces.whole(row))

    def _pending(self, writes: Iterable[SavedWrite]) -> builtins.list[PendingWrite]:
        # Sorted here, since a database's collation is not the order that LangGraph applies.
        in_order = sorted(writes, key=lambda w: (w.task_path, w.task_id, w.position))
        return [(write.task_id, write.channel, self._value_in(write)) for write in in_order]

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        """As the base class's, which would load every ancestor whole, at every step."""

        def read() -> dict[str, DeltaChannelHistory]:
            earlier = ancestors_of(_place(config), get_checkpoint_id(config))
            return {name: self._history_of(_place(config), earlier, name) for name in channels}

        return self._read(read)

    def _history_of(
        self, place: dict[str, Any], ancestors: Sequence[SavedCheckpoint], channel: str
    ) -> DeltaChannelHistory:
        seed, steps = since_last_value(place, ancestors, channel)
        history: DeltaChannelHistory = {
            "writes": [w for each in steps for w in self._pending(each)]
        }
        if seed:
            history["seed"] = self._value_in(seed)
        return history

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        place, values = _place(config), checkpoint["channel_values"]
        metadata = self._metadata_to_store(config, metadata)
        row = SavedCheckpoint(
            **self._row(place, [{**checkpoint, "channel_values": {}}, metadata]),
            checkpoint_id=checkpoint["id"],
            parent_id=get_checkpoint_id(config) or "",
            run_id=str(metadata.get("run_id") or ""),
            versions={name: str(each) for name, each in checkpoint["channel_versions"].items()},
        )
        changed = [
            self._in_parts(SavedValue, place, values[name], channel=name, version=str(version))
            for name, version in new_versions.items()
            if name in values
        ]
        saved = address(row.thread_id, row.namespace, row.checkpoint_id)

        def store() -> None:
            upsert(SavedValue, _with_pieces_stored(changed), ["version", "channel"])
            upsert(SavedCheckpoint, [row], ["checkpoint_id"], "versions", "run_id")
            self._stored(CheckpointTuple(saved, checkpoint, metadata))

        self._write(store)
        return saved

    def _metadata_to_store(
        self, config: RunnableConfig, metadata: CheckpointMetadata
    ) -> CheckpointMetadata:
        return get_checkpoint_metadata(config, metadata)

    def _stored(self, saved: CheckpointTuple) -> None:
        """Called inside the transaction that stores a checkpoint."""

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        place = {**_place(config), "checkpoint_id": get_checkpoint_id(config)}
        place |= {"task_id": task_id, "task_path": task_path}
        positions = (WRITES_IDX_MAP.get(name, index) for index, (name, _) in enumerate(writes))
        written = [
            self._in_parts(SavedWrite, place, value, channel=channel, position=position)
            for position, (channel, value) in dict(zip(positions, writes, strict=True)).items()
        ]

        def store() -> None:
            rows = _with_pieces_stored(written)
            # A task's output is kept from its first try; its error or interrupt from its last.
            output = [row for row in rows if row.position >= 0]
            SavedWrite.objects.bulk_create(output, ignore_conflicts=True)
            signals = [row for row in rows if row.position < 0]
            upsert(SavedWrite, signals, ["checkpoint_id", "task_id", "position"])
            self._written(task_id, [channel for channel, _ in writes])

        self._write(store)

    def _written(self, task_id: str, channels: Sequence[str]) -> None:
        """Called inside the transaction that stores a task's writes."""

    def _row(self, place: dict[str, Any], value: Any) -> dict[str, Any]:
        encoding, data = self.serde.dumps_typed(value)
        return {**place, "owner_id": self.owner_id, "encoding": encoding, "data": data}

    def _in_parts(self, table: Any, place: dict[str, Any], value: Any, **columns: Any) -> _Unsaved:
        row = table(**self._row(place, value), **columns)
        return row, pieces.cut(self.serde, value, row.data)

    def delete_thread(self, thread_id: str) -> None:
        self.prune([thread_id], strategy="delete")

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        rows = SavedCheckpoint.objects.filter(run_id__in=[str(each) for each in run_ids if each])
        self._write(lambda: forget(rows))

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        def work() -> None:
            for table in _TABLES:
                rows = table.objects.filter(thread_id=source_thread_id).order_by("pk")
                copy(rows, str(target_thread_id), self.owner_id)

        self._write(work)

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        if strategy not in ("keep_latest", "delete"):
            raise ValueError(f"The strategy is keep_latest or delete, not {strategy!r}.")

        def work() -> None:
            for thread_id in thread_ids:
                rows = SavedCheckpoint.objects.filter(thread_id=thread_id)
                if strategy == "delete":
                    for table in (*_TABLES, SavedPiece):
                        table.objects.filter(thread_id=thread_id).delete()
                else:
                    forget(rows.exclude(pk__in=[row.pk for row in self._needed(rows)]))

        self._write(work)

    def _needed(self, rows: QuerySet[SavedCheckpoint]) -> builtins.list[SavedCheckpoint]:
        """The newest in each namespace, and the ancestors that its delta channels build on."""
        needed = []
        newest = rows.values("namespace").annotate(last=Max("pk")).values("last")
        for head in rows.filter(pk__in=newest):
            row: SavedCheckpoint | None = head
            while row is not None:
                needed.append(row)
                if not self._value_in(row)[1].get("counters_since_delta_snapshot"):
                    break
                row = rows.filter(namespace=row.namespace, checkpoint_id=row.parent_id).first()
        return sorted(needed, key=lambda row: row.pk)

    def _branch(self, rows: QuerySet[SavedCheckpoint], thread_id: str) -> None:
        """Begin a thread where these checkpoints end, with nothing that was written after them."""
        needed = self._needed(rows)
        parents = {row.parent_id for row in needed}
        for row in needed:
            copy(values_of(row), thread_id, self.owner_id)
            if row.checkpoint_id in parents:
                copy(writes_of(row), thread_id, self.owner_id)
        copy(needed, thread_id, self.owner_id)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await self._soon(self.get_tuple, config)

    async def aget_delta_channel_history(self, **options: Any) -> Mapping[str, DeltaChannelHistory]:
        return await self._soon(self.get_delta_channel_history, **options)

    async def alist(
        self, config: RunnableConfig | None, **options: Any
    ) -> AsyncIterator[CheckpointTuple]:
        for found in await self._soon(self.list, config, **options):
            yield found

    async def aput(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        return await self._soon(self.put, *args, **kwargs)

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",  # LangGraph passes it only if it sees the name
    ) -> None:
        await self._soon(self.put_writes, config, writes, task_id, task_path)

    async def adelete_thread(self, thread_id: str) -> None:
        await self._soon(self.delete_thread, thread_id)

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        await self._soon(self.delete_for_runs, run_ids)

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await self._soon(self.copy_thread, source_thread_id, target_thread_id)

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        await self._soon(self.prune, thread_ids, strategy=strategy)


def address(thread_id: str, namespace: str = "", checkpoint_id: str = "") -> RunnableConfig:
    """The config that names a checkpoint, or with no id the newest."""
    one = {"checkpoint_id": checkpoint_id} if checkpoint_id else {}
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": namespace, **one}}


def _place(config: RunnableConfig) -> dict[str, Any]:
    given = config["configurable"]
    return {"thread_id": str(given["thread_id"]), "namespace": given.get("checkpoint_ns", "")}


def _with_pieces_stored(unsaved: Iterable[_Unsaved]) -> list[Any]:
    return [pieces.store(row, parts) for row, parts in unsaved]


def _lazily(rows: Iterable[T]) -> Iterator[T]:
    """A generator expression would run its query at once, on the caller's thread."""
    yield from rows
