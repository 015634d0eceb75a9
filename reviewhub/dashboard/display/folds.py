"""Folds: collapsed sections of long content, behind a bar such as "Folded: 300 more lines".

A small fold comes with its page, and a large one is fetched when it is opened. Nothing is stored
for that. A large fold's address is that of a page that shows it, with `fold=` and a digest of its
content. That page is rendered again, with its usual checks of the reader's rights, until it comes
to a fold with that digest. So a fold opens on the very content that its bar described, or not at
all.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

from django.utils.html import format_html
from django.utils.safestring import SafeString

from reviewhub.refusals import Invalid

# Both are in characters of HTML, roughly.
LARGEST_INLINE = 10_000
LARGEST_PIECE = 1_000_000  # what one click loads; any more is in a further fold
_STEP = re.compile(r"([0-9a-f]{32})-([0-9]{1,10})")

Content = TypeVar("Content", bound=Sequence[Any])


class Found(Exception):
    """Ends the rendering of a page, once it has come to the fold that was asked for."""

    def __init__(self, html: SafeString) -> None:
        self.html = html


class _Step(NamedTuple):
    digest: str
    start: int  # how much of the content was in earlier pieces


@dataclass(frozen=True)
class _Place:
    """Where rendering has got to. A fold can be inside others, so a path of steps leads to it."""

    url: str = ""
    opened: tuple[_Step, ...] = ()
    wanted: tuple[_Step, ...] = ()  # the steps that are still to take


_place: ContextVar[_Place | None] = ContextVar("place", default=None)


@contextmanager
def _at(place: _Place) -> Iterator[None]:
    token = _place.set(place)
    try:
        yield
    finally:
        _place.reset(token)


@contextmanager
def fetched_from(url: str) -> Iterator[None]:
    """Set the URL from which the large folds in this block are fetched.

    That page must keep showing the same content. Outside any such block, folds are sent whole.
    """
    with _at(replace(_place.get() or _Place(), url=url)):
        yield


@contextmanager
def looking_for(path: str) -> Iterator[None]:
    """Have rendering raise `Found` at the fold that this value of `fold=` names."""
    steps = [_STEP.fullmatch(step) for step in path.split(".")]
    if not all(steps):
        raise Invalid("In the address, fold is not the name of a fold.")
    with _at(_Place(wanted=tuple(_Step(step[1], int(step[2])) for step in steps if step))):
        yield


def is_looking() -> bool:
    place = _place.get()
    return bool(place and place.wanted)


@dataclass
class Fold(Generic[Content]):
    content: Content
    describe: Callable[[Content], str]
    # Gives the HTML for as much of the start as makes one piece, and the length of that start.
    show_start: Callable[[Content], tuple[SafeString, int]]

    def render(self, *, small: bool) -> SafeString:
        place, summary = _place.get(), self.describe(self.content)
        if small or place is None:
            return format_html(
                '<details class="fold"><summary>Folded: {}</summary>{}</details>',
                summary,
                self._whole(),
            )
        named = json.dumps([summary, self.content], default=str).encode()
        digest = hashlib.sha256(named).hexdigest()[:32]
        if place.wanted and place.wanted[0].digest == digest:
            self._open(place)
        return _bar(summary, place, _Step(digest, 0))

    def _whole(self) -> SafeString:
        pieces, rest = [], self.content
        while rest:
            html, length = self.show_start(rest)
            pieces.append(html)
            rest = rest[length:]  # type: ignore[assignment]
        return SafeString("".join(pieces))

    def _open(self, place: _Place) -> None:
        step, deeper = place.wanted[0], place.wanted[1:]
        rest: Any = self.content[step.start :]
        if not rest:
            return
        with _at(_Place(place.url, (*place.opened, step), deeper)):
            html, length = self.show_start(rest)
        if deeper:
            return  # it was not in here, and the page may have the same content elsewhere
        if more := rest[length:]:
            html += _bar(self.describe(more), place, _Step(step.digest, step.start + length))
        raise Found(html)


def _bar(summary: str, place: _Place, last: _Step) -> SafeString:
    path = ".".join(f"{step.digest}-{step.start}" for step in (*place.opened, last))
    return format_html(
        '<details class="fold" data-fold="{}{}fold={}"><summary>Folded: {}</summary></details>',
        place.url,
        "&" if "?" in place.url else "?",
        path,
        summary,
    )
