"""CSV in which no text becomes a formula, whichever separator the spreadsheet expects."""

import csv
import io
import re
from collections.abc import Iterable, Iterator

CONTENT_TYPE = "text/csv; charset=utf-8"

_SIGN = r"[=+\-@\uff1d\uff0b\uff0d\uff20]"
# The apostrophe is here so that taking one off always restores the text.
_FORMULA = re.compile(rf"'|\s*{_SIGN}")
# Where the separator is a semicolon or a tab, a spreadsheet starts a cell at each one, even between
# quotes.
_GAP = r"""(?:[^\S\t\r\n]|["'])*"""
_INNER_FORMULA = re.compile(rf"[;\t\r\n](?={_GAP}{_SIGN})")
_INNER_GUARD = re.compile(rf"(?<=[;\t\r\n])'(?={_GAP}{_SIGN})")


def csv_lines(heading: Iterable[object], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    # Without the byte order mark, Excel reads the file in the machine's legacy code page.
    yield "\ufeff" + _line(heading)
    yield from map(_line, rows)


def without_inner_guards(cell: str) -> str:
    """Take out the apostrophes that were put after a semicolon, a tab or a line end."""
    return _INNER_GUARD.sub("", cell)


def _line(cells: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow([_guarded(c) if isinstance(c, str) else c for c in cells])
    return line.getvalue()


def _guarded(cell: str) -> str:
    guarded = _INNER_FORMULA.sub(r"\g<0>'", cell)
    return f"'{guarded}" if _FORMULA.match(cell) else guarded
