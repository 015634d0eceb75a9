"""Writing events as JSON Lines or CSV. Either can be verified without the hub."""

import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from reviewhub.audit.chain import Entry, Header
from reviewhub.core import spreadsheets
from reviewhub.core.downloads import in_chunks

COLUMNS = ("seq", *Header._fields, "detail", "version", "salt", "digest", "previous", "hash")
SEAL = "seal"

# A spreadsheet cell holds 32,767 UTF-16 units, and spills the rest into cells of their own.
_CELL = 16_000
# Legal inside a JSON string, but some readers end a line at them.
_LINE_BREAKS = re.compile(r"[\x85\u2028\u2029]")


def fields_of(entry: Entry) -> dict[str, str | int | None]:
    salt = None if entry.salt is None else entry.salt.hex()
    hashes = (entry.digest.hex(), entry.previous.hex(), entry.hash.hex())
    values = (entry.seq, *entry.header, entry.detail, entry.version, salt, *hashes)
    return dict(zip(COLUMNS, values, strict=True)) | ({SEAL: entry.seal} if entry.seal else {})


def _json_lines(entries: Iterable[Entry]) -> Iterator[str]:
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    for entry in entries:
        line = encode(fields_of(entry))
        if not line.isascii():
            line = _LINE_BREAKS.sub(lambda match: f"\\u{ord(match[0]):04x}", line)
        yield line + "\n"


def _csv_lines(entries: Iterable[Entry]) -> Iterator[str]:
    entries = iter(entries)
    first = list(itertools.islice(entries, 1))
    columns = (*COLUMNS, SEAL) if first and first[0].seal is not None else COLUMNS
    yield from spreadsheets.csv_lines(columns, _csv_rows(itertools.chain(first, entries), columns))


def _csv_rows(entries: Iterable[Entry], columns: Iterable[str]) -> Iterator[Iterable[object]]:
    empty = dict.fromkeys(columns)
    for entry in entries:
        detail = entry.detail or ""
        yield (empty | fields_of(entry) | {"detail": detail[:_CELL]}).values()
        for start in range(_CELL, len(detail), _CELL):
            yield (empty | {"detail": detail[start : start + _CELL]}).values()


class Format(NamedTuple):
    content_type: str
    lines: Callable[[Iterable[Entry]], Iterator[str]]

    def chunks(self, entries: Iterable[Entry]) -> Iterator[bytes]:
        return in_chunks(self.lines(entries))


FORMATS = {
    "jsonl": Format("application/jsonl; charset=utf-8", _json_lines),
    "csv": Format(spreadsheets.CONTENT_TYPE, _csv_lines),
}
