"""Reading rows by their size, so that memory stays bounded however large each one is."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from django.db.models import BigIntegerField, Func, Model, QuerySet

Row = TypeVar("Row", bound=Model)

BATCH_BYTES = 4 * 1024 * 1024


class StoredBytes(Func):
    """The size of some text columns together. Their text is not sent to this process."""

    template = "(coalesce(octet_length(%(expressions)s), 0))"
    arg_joiner = "), 0) + coalesce(octet_length("
    output_field = BigIntegerField()

    def as_sqlite(self, compiler: Any, connection: Any, **_: Any) -> Any:
        if connection.Database.sqlite_version_info >= (3, 43):
            return self.as_sql(compiler, connection)
        template = "(coalesce(length(CAST(%(expressions)s AS BLOB)), 0))"
        joiner = " AS BLOB)), 0) + coalesce(length(CAST("
        return self.as_sql(compiler, connection, template=template, arg_joiner=joiner)


def group_by_size(sized: Iterable[tuple[int, int]], most_bytes: int) -> Iterator[list[int]]:
    """Splits keys, each with a size, into runs that fit. One that is too large goes by itself."""
    keys: list[int] = []
    total = 0
    for key, size in sized:
        if keys and total + size > most_bytes:
            yield keys
            keys, total = [], 0
        keys.append(key)
        total += size
    if keys:
        yield keys


def key_batches(rows: QuerySet[Any], columns: Sequence[str]) -> Iterator[list[int]]:
    """The rows' primary keys in order, in batches that are small in these columns."""
    return group_by_size(rows.values_list("pk", StoredBytes(*columns)), BATCH_BYTES)


def read_in_batches(
    rows: QuerySet[Row], keys: Sequence[int], columns: Sequence[str]
) -> Iterator[Row]:
    """Those of the rows that have these keys, in the keys' order, read a batch at a time."""
    size_of = dict(rows.filter(pk__in=keys).order_by().values_list("pk", StoredBytes(*columns)))
    for batch in group_by_size(((key, size_of.get(key, 0)) for key in keys), BATCH_BYTES):
        found = {row.pk: row for row in rows.filter(pk__in=batch).order_by()}
        yield from (found.pop(key) for key in batch if key in found)
