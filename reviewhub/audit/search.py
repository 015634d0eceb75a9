"""Finding events by any piece of what the list shows of them, or of their detail."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from reviewhub.audit.models import AuditEvent
from reviewhub.audit.sentences import Sentence
from reviewhub.core.folding import fold
from reviewhub.core.search_index import BLOCK, SearchIndex, inside

_COLUMNS = ("team", "actor_name", "action", "subject", "thread", "call", "agent", "tool")
_MOST_BLOCKS_AT_ONCE = 64


def _one_line(text: str) -> str:
    """A page shows any run of blanks and line ends as one space."""
    return " ".join(text.split())


def _text_of(event: AuditEvent) -> str:
    sentence = Sentence(event)
    lines = [sentence.text, sentence.remark, *(getattr(event, name) for name in _COLUMNS)]
    return fold("\n".join(map(_one_line, [*lines, *_fields("", event.data)])))


def _fields(name: str, value: Any) -> Iterator[str]:
    """Each plain value after the name of its field, as in "command: rm"."""
    if isinstance(value, dict):
        yield name
        for key, item in value.items():
            yield from _fields(key, item)
    elif isinstance(value, list):
        for item in value or [""]:
            yield from _fields(name, item)
    else:
        yield f"{name}: {'null' if value is None else value}"


def _texts_between(first: int, last: int) -> Iterator[str]:
    events = AuditEvent.objects.filter(seq__range=(first, last))
    return map(_text_of, events.defer("salt", "digest", "hash"))


INDEX = SearchIndex("audit_search", AuditEvent, _texts_between)


def is_blank(search: str) -> bool:
    return not _one_line(fold(search))


def matches(
    events: QuerySet[AuditEvent], search: str, cursor: int | None, *, newest_first: bool
) -> Iterator[tuple[AuditEvent, bool]]:
    """In order from past `cursor`, each event that may hold the text, and whether it does."""
    wanted = _one_line(fold(search))
    blocks = INDEX.candidates([wanted])
    if cursor is not None:
        at = cursor // BLOCK
        blocks = [each for each in blocks if (each <= at if newest_first else each >= at)]
        events = events.filter(**{"seq__lt" if newest_first else "seq__gt": cursor})
    if newest_first:
        blocks.reverse()
    # A common text fills a page from the first few blocks, so the reads start small.
    start, size = 0, 2
    while some := blocks[start : start + size]:
        read = events.filter(inside(some)).order_by()
        for event in sorted(read, key=lambda event: event.seq, reverse=newest_first):
            yield event, wanted in _text_of(event)
        start, size = start + size, min(2 * size, _MOST_BLOCKS_AT_ONCE)
