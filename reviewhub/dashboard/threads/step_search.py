"""Searching in one thread. It reads the transcript as it is shown, so it finds no secret."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.http import HttpResponse
from django.views.decorators.http import require_safe

from reviewhub.dashboard.pages import PageRequest, cursor, page
from reviewhub.dashboard.threads import entries
from reviewhub.dashboard.threads.checkpoints import label_of
from reviewhub.dashboard.threads.thread_page import ThreadPage
from reviewhub.threads import history
from reviewhub.threads.models import Checkpoint, Thread
from reviewhub.threads.words import fold, has_all, texts_in, words_in

PAGE_SIZE = 50
_READ_AT_ONCE = 300
_AROUND = 70  # characters either side of a match


@dataclass
class Match:
    checkpoint: Checkpoint
    label: str
    excerpt: tuple[str, str, str]  # before the word, the word, and after it
    under_way: bool = False


@page
@require_safe
def search(request: PageRequest, id: str) -> HttpResponse:
    viewed, text = ThreadPage.of(request, id), request.GET.get("search", "").strip()
    found: list[Match] = []
    later = None
    for match in _matches(viewed.thread, words_in(text), cursor(request, "after")):
        if len(found) >= PAGE_SIZE and not match.under_way:
            later = found[-1].checkpoint.pk
            break
        found.append(match)
    return viewed.render("search", searched=text, matches=found, later=later)


def _matches(thread: Thread, words: list[str], after: int) -> Iterator[Match]:
    """Oldest first: each step that holds all the words, and then each call under way."""
    if not words:
        return
    first: int | None = after + 1
    while first:
        stretch = entries.stretch_from(thread, first, size=_READ_AT_ONCE)
        for entry in stretch.entries:
            if has_all(words, shown := _shown_in(entry)):
                yield Match(entry.checkpoint, label_of(entry.checkpoint), _excerpt(words, shown))
        first = stretch.later
    tip = history.checkpoint_of(thread, thread.tip)
    lines = entries.stretch(thread, after=thread.tip, tip=tip).under_way
    for line in lines:
        if has_all(words, line.shown):
            yield Match(tip, line.name, _excerpt(words, line.shown), under_way=True)


def _shown_in(entry: entries.Entry) -> list[Any]:
    return [
        [speech.text for speech in entry.speeches],
        [line.shown for line in entry.lines],
        [[change.key, change.value] for change in entry.changes],
        entry.heading,
        entry.code,
    ]


def _excerpt(words: list[str], shown: list[Any]) -> tuple[str, str, str]:
    text, word = " ".join(" ".join(texts_in(shown)).split()), max(words, key=len)
    # Folding can change a text's length, so the place is counted in the letters as they are shown.
    start, end = (_unfolded(text, max(fold(text).find(word), 0) + n) for n in (0, len(word)))
    before, after = text[max(start - _AROUND, 0) : start], text[end : end + 2 * _AROUND]
    if start > _AROUND:
        before = "…" + re.sub(r"^[!-~]{0,20} ", "", before)
    return before, text[start:end], after + ("…" if len(text) > end + 2 * _AROUND else "")


def _unfolded(text: str, place: int) -> int:
    """The length of the shortest start of the text that is this long once folded."""
    return bisect_left(range(len(text)), place, key=lambda length: len(fold(text[:length])))
