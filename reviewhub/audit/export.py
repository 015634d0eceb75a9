"""Writing events as JSON Lines or CSV. Either can be verified without the hub."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from reviewhub.audit.chain import Entry, Header

COLUMNS = ("seq", *Header._fields, "detail", "version", "salt", "digest", "previous", "hash")

_CHUNK = 64 * 1024
# A spreadsheet cell holds 32,767 UTF-16 units, and spills the rest into cells of their own.
_CELL = 16_000
# The apostrophe is here so that taking one off always restores the text.
_FORMULA = re.compile(r"'|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
# Legal inside a JSON string, but some readers end a line at them.
_LINE_BREAKS = re.compile(r"[\x85\u2028\u2029]")


def _fields(entry: Entry) -> dict[str, str | int | None]:
    salt = None if entry.salt is None else entry.salt.hex()
    hashes = (entry.digest.hex(), entry.previous.hex(), entry.hash.hex())
    values = (entry.seq, *entry.header, entry.detail, entry.version, salt, *hashes)
    return dict(zip(COLUMNS, values, strict=True))


def _json_lines(entries: Iterable[Entry]) -> Iterator[str]:
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    for entry in entries:
        line = encode(_fields(entry))
        if not line.isascii():
            line = _LINE_BREAKS.sub(lambda match: f"\\u{ord(match[0]):04x}", line)
        yield line + "\n"


def _csv_lines(entries: Iterable[Entry]) -> Iterator[str]:
    # Without the byte order mark, Excel reads the file in the machine's legacy code page.
    yield "\ufeff" + _csv_line(COLUMNS)
    for entry in entries:
        fields, detail = _fields(entry), entry.detail or ""
        yield _csv_line({**fields, "detail": detail[:_CELL]}.values())
        for start in range(_CELL, len(detail), _CELL):
            rest = {**dict.fromkeys(COLUMNS), "detail": detail[start : start + _CELL]}
            yield _csv_line(rest.values())


def _csv_line(cells: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells]
    )
    return line.getvalue()


class Format(NamedTuple):
    content_type: str
    lines: Callable[[Iterable[Entry]], Iterator[str]]

    def chunks(self, entries: Iterable[Entry]) -> Iterator[bytes]:
        """UTF-8, in pieces that are worth a write and end at the end of a line."""
        chunk = bytearray()
        for line in self.lines(entries):
            chunk += line.encode()
            if len(chunk) >= _CHUNK:
                yield bytes(chunk)
                chunk.clear()
        yield bytes(chunk)


FORMATS = {
    "jsonl": Format("application/jsonl; charset=utf-8", _json_lines),
    "csv": Format("text/csv; charset=utf-8", _csv_lines),
}
