"""A thread's pictures and documents, on the hub's tables."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet

from reviewhub.files.models import File, Holding
from reviewhub.runtime.basics import codec, event_loop, file_types, media
from reviewhub.threads.models import Thread


def holdings_of(thread: Thread) -> QuerySet[Holding]:
    """Its own, and those of the threads that it was forked from."""
    return Holding.objects.filter(thread__in=[owner.pk for owner, _ in thread.lineage()])


def shown_bytes(thread: Thread, holding: Holding) -> bytes:
    """A text document is masked, as all of a thread's text is."""
    data = bytes(holding.file.data)
    return thread.mask(data.decode()).encode() if holding.media_type == file_types.TEXT else data


class ThreadFiles(media.Files):
    def __init__(
        self, row: Thread, guard: Callable[[], AbstractContextManager[None]] = nullcontext
    ) -> None:
        super().__init__()
        self._row, self._guard = row, guard
        self._saved: set[tuple[str, str]] = set()

    def add(self, digest: str, media_type: str, data: bytes) -> None:
        if (digest, media_type) not in self._saved:
            super().add(digest, media_type, data)

    def load(self, digest: str, media_type: str) -> bytes | None:
        if data := super().load(digest, media_type):
            return data
        if not event_loop.is_running():
            return self._read(digest, media_type)
        # An async tool reads `.data`, and Django refuses to run a query on an event loop's thread.
        helper = ThreadPoolExecutor(1)
        read = helper.submit(self._read, digest, media_type)
        closed = helper.submit(lambda: connection.close())
        helper.shutdown(wait=False)
        event_loop.result_of(closed)
        return read.result()

    def _read(self, digest: str, media_type: str) -> bytes | None:
        with self._guard():
            held = holdings_of(self._row).filter(file=digest, media_type=media_type)
            data = held.values_list("file__data", flat=True).first()
        return None if data is None else bytes(data)

    def take_from(self, branch: str, value: Any) -> None:
        """Hold the files in a result that another branch of the family offers to this one."""
        for reference in media.references_in(value):
            with self._guard():
                theirs = ThreadFiles(Thread.objects.get(public_id=branch), self._guard)
            with self.in_use():
                codec.clean(media.revive(dict(reference), theirs))

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Within a transaction: what is stored meanwhile is committed together with its files."""
        with self.in_use():
            yield
        # In one order, or two threads that store the same files could each wait for the other.
        for (digest, media_type), data in sorted(self.unsaved.copy().items()):
            # The update locks a file that is already there, so that pruning cannot take it now.
            File.objects.bulk_create(
                [File(digest, len(data), data)],
                update_conflicts=True,
                unique_fields=["digest"],
                update_fields=["size"],
            )
            holding = Holding(thread=self._row, file_id=digest, media_type=media_type)
            Holding.objects.bulk_create([holding], ignore_conflicts=True)
            transaction.on_commit(partial(self._committed, (digest, media_type)))

    def _committed(self, key: tuple[str, str]) -> None:
        self._saved.add(key)
        self.unsaved.pop(key, None)
