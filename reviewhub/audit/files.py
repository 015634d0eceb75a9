"""Reading exports and anchors back, as editors, shells and spreadsheets save them."""

import csv
import io
import itertools
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from reviewhub.audit import anchoring, signing
from reviewhub.audit.chain import Entry, Header, Link
from reviewhub.audit.export_formats import COLUMNS, SEAL
from reviewhub.audit.verify import is_unchanged
from reviewhub.core.spreadsheets import without_inner_guards
from reviewhub.refusals import Invalid

_ANCHOR = re.compile(r"([0-9]{1,18})[\s:,;]+([0-9a-fA-F]{64})")
_NUMBER = re.compile(r"[0-9]{1,18}")
_UNDECODED = re.compile(r"[\ud800-\udfff]")

_Lines = Iterator[tuple[int, str]]
_Rows = Iterator[tuple[int, dict[str, Any]]]


def read_anchors(path: Path, public_key: str = "") -> list[Link]:
    """Lines that `audit head` printed, or that the hub signed. A `#` starts a comment.

    Given a `public_key`, every signed one must be signed with it.
    """
    anchors: list[Link] = []
    for number, line in _lines(path):
        if line.lstrip().startswith("{"):
            try:
                signed = signing.read(anchoring.KIND, line, public_key)
            except ValueError as error:
                raise Invalid(f"{path}, line {number}: {error}.") from None
            anchors.append(signed.head)
        elif text := line.partition("#")[0].strip():
            if not (match := _ANCHOR.fullmatch(text)):
                raise Invalid(
                    f"{path}, line {number}: {text[:100]!r} is not an anchor. Expected an event's "
                    "number and its 64-digit hash, as `audit head` prints them."
                )
            anchors.append(Link(int(match[1]), bytes.fromhex(match[2])))
    if not anchors:
        raise Invalid(f"{path} holds no anchor. Save the output of `audit head` in it.")
    return anchors


def read_export(path: Path) -> Iterator[Entry]:
    """The events of a JSON Lines or CSV export, whatever the file is called."""
    lines = _lines(path)
    first = next(lines, None)
    if first is None:
        raise Invalid(f"{path} is empty, so there is nothing to verify.")
    read = _json_rows if first[1].lstrip().startswith(("{", "[")) else _csv_rows
    for number, row in read(path, itertools.chain([first], lines)):
        try:
            yield _entry_of_cells(row) if read is _csv_rows else _entry(row)
        except ValueError as error:
            raise Invalid(f"{path}, line {number}: {error}.") from None


def _lines(path: Path) -> _Lines:
    """The lines that are not blank, with their numbers."""
    number = 0
    try:
        with (
            path.open("rb") as raw,
            io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)), "surrogateescape") as text,
        ):
            for number, line in enumerate(text, 1):
                if "\0" in line or (not line.isascii() and _UNDECODED.search(line)):
                    raise Invalid(f"{path}, line {number}: not UTF-8 text. Save it as UTF-8.")
                # Files that were joined or appended to have a byte order mark at each seam.
                line = line.lstrip("\ufeff")
                if line.strip(" \t\n\x1a"):
                    yield number, line
    except UnicodeError:
        raise Invalid(f"{path} is not valid text after line {number}. Save it as UTF-8.") from None
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.") from None


def _json_rows(path: Path, lines: _Lines) -> _Rows:
    decode = json.JSONDecoder(object_pairs_hook=_without_repeats).decode
    for number, line in lines:
        try:
            row = decode(line)
            if not isinstance(row, dict):
                raise ValueError("it is not an object")
        except (ValueError, RecursionError) as error:
            problem = error.msg if isinstance(error, json.JSONDecodeError) else error
            raise Invalid(
                f"{path}, line {number}: expected one whole event as JSON on each line ({problem})."
            ) from None
        yield number, row


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row = dict(pairs)
    if len(row) < len(pairs):
        # Readers disagree on which one counts, so one could be shown and the other verified.
        raise ValueError("a field is given twice")
    return row


def _csv_rows(path: Path, lines: _Lines) -> _Rows:
    names, delimiter = _csv_heading(path, lines)
    held: tuple[int, dict[str, Any]] | None = None
    for number, line in lines:
        try:
            cells = _cells(line, delimiter)
        except csv.Error as error:
            raise Invalid(f"{path}, line {number}: not a CSV row ({error}).") from None
        row = {name: cell.removeprefix("'") for name, cell in zip(names, cells, strict=False)}
        filled = {name for name in COLUMNS if row.get(name)}
        if held and filled == {"detail"}:
            held[1]["more detail"].append(row["detail"])
        elif filled:
            if held:
                yield held
            held = number, {**row, "more detail": []}
    if held:
        yield held


def _csv_heading(path: Path, lines: _Lines) -> tuple[list[str], str]:
    """The column names and their separator, below any title that was typed above them."""
    for number, line in itertools.islice(lines, 10):
        with suppress(csv.Error):  # a title may have no separator at all
            delimiter = csv.Sniffer().sniff(line[:1000], ",;\t|").delimiter
            names = [re.sub(r"[ -]", "_", c.strip().lower()) for c in _cells(line, delimiter)]
            if "seq" in names:
                for name in COLUMNS:
                    if names.count(name) != 1:
                        raise Invalid(f"{path}, line {number}: expected one column named {name}.")
                return names, delimiter
    raise Invalid(
        f"{path} is not an audit export: expected JSON Lines, or CSV with a column named seq."
    )


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter))


def _entry_of_cells(row: dict[str, Any]) -> Entry:
    """Version 0.1 put no apostrophe after a semicolon, so one there may be part of the text."""
    more = row.pop("more detail")

    def read(restore: Callable[[str], str]) -> Entry:
        cells = {name: restore(cell) for name, cell in row.items()}
        if more:
            cells["detail"] = cells.get("detail", "") + "".join(map(restore, more))
        return _entry(cells)

    entry = read(str)
    return entry if is_unchanged(entry) else read(without_inner_guards)


def _entry(row: Mapping[str, Any]) -> Entry:
    if missing := [name for name in COLUMNS if name not in row]:
        raise ValueError(f"the event has no {', '.join(missing)}")
    return Entry(
        _number(row, "version"),
        _number(row, "seq"),
        Header(*[_text(row, name) for name in Header._fields]),
        None if row["detail"] in (None, "") else _text(row, "detail"),
        None if row["salt"] in (None, "") else _bytes(row, "salt", 16),
        _bytes(row, "digest", 32),
        _bytes(row, "previous", 32),
        _bytes(row, "hash", 32),
        _text(row, SEAL) if row.get(SEAL) else None,
    )


def _number(row: Mapping[str, Any], name: str) -> int:
    if not _NUMBER.fullmatch(str(row[name]).strip()):
        raise ValueError(f"{name} should be a whole number, not {row[name]!r:.80}")
    return int(row[name])


def _text(row: Mapping[str, Any], name: str) -> str:
    text = row[name]
    if not isinstance(text, str) or (not text.isascii() and _UNDECODED.search(text)):
        raise ValueError(f"{name} should be text, not {text!r:.80}")
    return text


def _bytes(row: Mapping[str, Any], name: str, size: int) -> bytes:
    try:
        if len(value := bytes.fromhex(row[name])) == size:
            return value
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{name} should be {size * 2} hexadecimal digits, not {row[name]!r:.80}")
