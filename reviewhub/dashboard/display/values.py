"""JSON values laid out for reading: objects as rows, lists as lists, text as it is."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from reviewhub.dashboard.display import files
from reviewhub.dashboard.display.text import counted, fold, long_text, visible
from reviewhub.runtime.basics import media

FOLD_ITEMS = 20
DEEPEST = 6


def as_json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, default=str)


def lay_out(value: Any, thread: Any = None, depth: int = 0) -> SafeString:
    """Given the thread that the value is from, or its id, its pictures and documents are shown."""
    if thread and media.is_reference(value):
        return files.show(value, getattr(thread, "public_id", thread))
    if isinstance(value, str):
        return _string(value)
    if not isinstance(value, Mapping | list | tuple) or not value:
        return format_html('<span class="literal">{}</span>', visible(as_json(value)))
    if depth >= DEEPEST and not (thread and any(media.references_in(value))):
        return long_text(as_json(value))
    if isinstance(value, Mapping):
        rows = ((visible(key), lay_out(item, thread, depth + 1)) for key, item in value.items())
        return format_html(
            '<dl class="fields">{}</dl>',
            format_html_join("", "<div><dt>{}</dt><dd>{}</dd></div>", rows),
        )
    if len(value) <= FOLD_ITEMS:
        return _items(value, 0, thread, depth)
    shown = FOLD_ITEMS // 2
    rest = f"Folded: {counted(len(value) - shown, 'more item')}"
    folded = fold(rest, _items(value[shown:], shown, thread, depth))
    return _items(value[:shown], 0, thread, depth) + folded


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


def _items(items: Sequence[object], skipped: int, thread: Any, depth: int) -> SafeString:
    shown = ((lay_out(item, thread, depth + 1),) for item in items)
    return format_html(
        '<ol class="items" start="{}">{}</ol>',
        skipped + 1,
        format_html_join("", "<li>{}</li>", shown),
    )
