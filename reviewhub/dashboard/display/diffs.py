"""Unified diffs in colour."""

from collections.abc import Iterable, Sequence
from difflib import Match, SequenceMatcher
from functools import partial
from itertools import groupby

from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString

from reviewhub.dashboard.display import folds
from reviewhub.dashboard.display.over_budget import while_there_is_room
from reviewhub.dashboard.display.text import counted, revealer_for, shown_size

Lines = list[tuple[str, str]]  # each one's kind and text

FOLD_LINES = 60
_FOLD_SIZE = 30_000
_MARKUP_PER_LINE = 30
_COMPARISONS_PER_LINE = 200
_KINDS = {"+": "add", "-": "del", "@": "hunk"}


class BoundedMatcher(SequenceMatcher[str]):
    """Stops looking for lines in common once it has made a number of comparisons for each line.

    Many similar lines would otherwise take cubic time. What is left counts as replaced, so the
    diff is still right, though longer than it need be.
    """

    b2j: dict[str, list[int]]  # where each line is in the second text

    def __init__(self, old: Sequence[str], new: Sequence[str], *, autojunk: bool = True) -> None:
        super().__init__(None, old, new, autojunk)
        self._old = old
        self._comparisons_left = _COMPARISONS_PER_LINE * (len(old) + len(new))

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        self._comparisons_left -= sum(1 + len(self.b2j.get(at, ())) for at in self._old[alo:ahi])
        if self._comparisons_left < 0:
            return Match(alo, blo, 0)
        return super().find_longest_match(alo, ahi, blo, bhi)


def between(before: str, after: str) -> str:
    """A unified diff of two texts, without file headers and with every unchanged line kept."""
    old, new = before.split("\n") if before else [], after.split("\n") if after else []
    lines = []
    for change, old_start, old_end, new_start, new_end in BoundedMatcher(old, new).get_opcodes():
        if change == "equal":
            lines += [f" {line}" for line in old[old_start:old_end]]
        else:
            lines += [f"-{line}" for line in old[old_start:old_end]]
            lines += [f"+{line}" for line in new[new_start:new_end]]
    return "\n".join(lines)


def colour(diff: str) -> SafeString:
    return while_there_is_room(diff, partial(_coloured, diff))


def _coloured(diff: str) -> SafeString:
    lines = _classify(diff.removesuffix("\n").split("\n"))
    if len(lines) <= FOLD_LINES and _all_fit(lines, _FOLD_SIZE):
        return format_html('<div class="diff">{}</div>', _runs(lines))
    keep, room = FOLD_LINES // 3, _FOLD_SIZE // 3
    start = _how_many_fit(lines[:keep], room)
    end = len(lines) - _how_many_fit(reversed(lines[start:][-keep:]), room)
    middle = folds.Fold(lines[start:end], _describe, _first_piece)
    return format_html(
        '<div class="diff">{}{}{}</div>',
        _runs(lines[:start]),
        middle.render(small=_all_fit(middle.content, folds.LARGEST_INLINE)),
        _runs(lines[end:]),
    )


def _how_many_fit(lines: Iterable[tuple[str, str]], room: int) -> int:
    count = 0
    for _, text in lines:
        room -= shown_size(text) + _MARKUP_PER_LINE
        if room < 0:
            break
        count += 1
    return count


def _all_fit(lines: Lines, room: int) -> bool:
    return _how_many_fit(lines, room) == len(lines)


def _describe(lines: Lines) -> str:
    kinds = [kind for kind, _ in lines]
    return (
        f"{counted(len(lines), 'more line')}, "
        f"{kinds.count('add'):,} added and {kinds.count('del'):,} removed"
    )


def _first_piece(lines: Lines) -> tuple[SafeString, int]:
    count = _how_many_fit(lines, folds.LARGEST_PIECE) or 1
    return _runs(lines[:count]), count


def _classify(lines: list[str]) -> Lines:
    kinds = [_KINDS.get(line[:1], "same") for line in lines]
    # A removed "-- comment" also starts with "---": a header is the pair just before a hunk.
    for at, (old, new, hunk) in enumerate(zip(lines, lines[1:], lines[2:], strict=False)):
        if old.startswith("--- ") and new.startswith("+++ ") and hunk.startswith("@@"):
            kinds[at] = kinds[at + 1] = "file"
    return list(zip(kinds, lines, strict=True))


def _runs(lines: Lines) -> SafeString:
    """One element for each run of lines of one kind, so that a large diff has few elements."""
    reveal = revealer_for("\n".join(text for _, text in lines))
    return format_html_join(
        "",
        '<div class="diff-{}">{}\n</div>',
        (
            (kind, SafeString(reveal(escape("\n".join(text for _, text in run)))))
            for kind, run in groupby(lines, key=lambda line: line[0])
        ),
    )
