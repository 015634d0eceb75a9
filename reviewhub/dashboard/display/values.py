"""JSON values laid out for reading: objects as rows, lists as lists, text as it is."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from reviewhub.dashboard.display import files, folds
from reviewhub.dashboard.display.over_budget import while_there_is_room
from reviewhub.dashboard.display.text import FOLD_CHARACTERS, counted, long_text, visible
from reviewhub.runtime.basics import media

FOLD_ITEMS = 20
DEEPEST = 6
ROOM = 100_000  # characters of HTML for one value. The fields or items that follow are folded
_MARKUP_PER_VALUE = 40

Entries = list[tuple[Any, Any]]  # an object's keys or a list's numbers, each with its value


def as_json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, default=str)


def lay_out(value: Any, thread: Any = None) -> SafeString:
    """Given the thread that the value is from, or its id, its pictures and documents are shown."""
    layout = _Layout(getattr(thread, "public_id", thread), depth=0, room=ROOM)
    return while_there_is_room(value, partial(layout.of, value))


@dataclass(frozen=True)
class _Layout:
    thread: str | None
    depth: int
    room: int

    def of(self, value: Any) -> SafeString:
        if self.thread and media.is_reference(value):
            return files.show(value, self.thread)
        if isinstance(value, str):
            return _string(value)
        if not isinstance(value, Mapping | list | tuple) or not value:
            return format_html('<span class="literal">{}</span>', visible(as_json(value)))
        if self.depth >= DEEPEST and not (self.thread and any(media.references_in(value))):
            return long_text(as_json(value))
        if isinstance(value, Mapping):
            show, noun, entries = _Layout._fields, "more field", list(value.items())
            html, count = self._fields(entries)
        else:
            show, noun, entries = _Layout._items, "more item", list(enumerate(value, 1))
            first = entries if len(entries) <= FOLD_ITEMS else entries[: FOLD_ITEMS // 2]
            html, count = self._items(first)
        if not (rest := entries[count:]):
            return html
        piece = partial(show, replace(self, room=folds.LARGEST_PIECE))
        fold = folds.Fold(rest, lambda folded: counted(len(folded), noun), piece)
        return html + fold.render(small=_is_small(rest))

    def _fields(self, entries: Entries) -> tuple[SafeString, int]:
        rows = [(_key(key), html) for key, html in self._those_that_fit(entries)]
        inside = format_html_join("", "<div><dt>{}</dt><dd>{}</dd></div>", rows)
        return format_html('<dl class="fields">{}</dl>', inside), len(rows)

    def _items(self, entries: Entries) -> tuple[SafeString, int]:
        rows = self._those_that_fit(entries)
        inside = format_html_join("", "<li>{1}</li>", rows)
        return format_html('<ol class="items" start="{}">{}</ol>', rows[0][0], inside), len(rows)

    def _those_that_fit(self, entries: Entries) -> list[tuple[Any, SafeString]]:
        """At least one. Each may fill half of what is left, so a large one hides no other."""
        rows, room = [], self.room
        for key, value in entries:
            html = _Layout(self.thread, self.depth + 1, room // 2).of(value)
            rows.append((key, html))
            room -= len(html) + min(len(str(key)), FOLD_CHARACTERS) + _MARKUP_PER_VALUE
            if room <= 0:
                break
        return rows


def _is_small(entries: Entries) -> bool:
    if len(entries) * _MARKUP_PER_VALUE > folds.LARGEST_INLINE:
        return False
    text = json.dumps([value for _, value in entries], default=str)
    keys = sum(len(str(key)) for key, _ in entries)
    return keys + len(text) + text.count(", ") * _MARKUP_PER_VALUE <= folds.LARGEST_INLINE


def _key(key: Any) -> SafeString:
    return long_text(key) if len(str(key)) > FOLD_CHARACTERS else visible(key)


def _string(text: str) -> SafeString:
    # Quotes keep the text "false" apart from false, and show blanks at either end.
    ambiguous = text != text.strip(" ") or not text.strip() or _reads_as_literal(text)
    if ambiguous and len(text) < 200:
        return format_html('<div class="text quoted">{}</div>', visible(text))
    return long_text(text)


def _reads_as_literal(text: str) -> bool:
    return text in {"true", "false", "null", "[]", "{}"} or (
        text.removeprefix("-").replace(".", "", 1).isdecimal()
    )
