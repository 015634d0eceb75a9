"""Reading whole tables as text. It goes through the ORM, since columns may be encrypted."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.db.models import QuerySet

from reviewhub.files.models import File

Row = tuple[Any, ...]  # the primary key, and then the columns asked for
Progress = Callable[[int], object]  # told how many more rows have been read

_ROWS = 500
_FILES = 5  # each can be megabytes
_encode = json.JSONEncoder(ensure_ascii=False, default=str).encode


def pages(rows: QuerySet[Any], columns: Sequence[str], progress: Progress) -> Iterator[list[Row]]:
    """A few rows at a time, so that memory stays flat and no transaction stays open."""
    size = _FILES if rows.model is File else _ROWS
    ordered = following = rows.order_by("pk").values_list("pk", *columns)
    while page := list(following[:size]):
        if rows.model is Session:
            yield [(key, *map(SessionStore().decode, values)) for key, *values in page]
        else:
            yield page
        progress(len(page))
        following = ordered.filter(pk__gt=page[-1][0])


def readable(value: Any) -> Any:
    """A column's value, with bytes as text. Msgpack holds its strings as plain UTF-8."""
    return text_of_bytes(bytes(value)) if isinstance(value, bytes | memoryview) else value


def as_text(values: Sequence[Any]) -> str:
    texts = (readable(each) for each in values if each)
    return "\1".join([each if isinstance(each, str) else _encode(each) for each in texts])


def text_of_bytes(data: bytes) -> str:
    return data.decode(errors="replace") + (_pages_of(data) if data.startswith(b"%PDF-") else "")


def _pages_of(pdf: bytes) -> str:
    import pypdf  # here, so that only an erasure that meets a PDF pays for it

    texts: list[str] = []
    with suppress(Exception):  # pypdf raises many kinds for a file that is damaged or locked
        reader = pypdf.PdfReader(io.BytesIO(pdf))
        texts += map(str, (reader.metadata or {}).values())
        texts.extend(page.extract_text() for page in reader.pages)
    return "\n".join(texts)
