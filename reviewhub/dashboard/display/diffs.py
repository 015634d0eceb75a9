"""Unified diffs in colour."""

import difflib
from itertools import groupby

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from reviewhub.dashboard.display.text import counted, fold, visible

FOLD_LINES = 60
_KINDS = {"+": "add", "-": "del", "@": "hunk"}


def between(before: str, after: str) -> str:
    """A unified diff of two texts, without file headers and with every unchanged line kept."""
    old, new = before.split("\n") if before else [], after.split("\n") if after else []
    lines = list(difflib.unified_diff(old, new, n=len(old) + len(new), lineterm=""))[3:]
    return "\n".join(lines or (f" {line}" for line in old))


def colour(diff: str) -> SafeString:
    lines = _classify(diff.removesuffix("\n").split("\n"))
    if len(lines) <= FOLD_LINES:
        return format_html('<div class="diff">{}</div>', _runs(lines))
    keep = FOLD_LINES // 3
    middle = lines[keep:-keep]
    kinds = [kind for kind, _ in middle]
    summary = (
        f"Folded: {counted(len(middle), 'more line')}, "
        f"{kinds.count('add'):,} added and {kinds.count('del'):,} removed"
    )
    return format_html(
        '<div class="diff">{}{}{}</div>',
        _runs(lines[:keep]),
        fold(summary, _runs(middle)),
        _runs(lines[-keep:]),
    )


def _classify(lines: list[str]) -> list[tuple[str, str]]:
    kinds = [_KINDS.get(line[:1], "same") for line in lines]
    # A removed "-- comment" also starts with "---": a header is the pair just before a hunk.
    for at, (old, new, hunk) in enumerate(zip(lines, lines[1:], lines[2:], strict=False)):
        if old.startswith("--- ") and new.startswith("+++ ") and hunk.startswith("@@"):
            kinds[at] = kinds[at + 1] = "file"
    return list(zip(kinds, lines, strict=True))


def _runs(lines: list[tuple[str, str]]) -> SafeString:
    """One element for each run of lines of one kind, so that a large diff has few elements."""
    return format_html_join(
        "",
        '<div class="diff-{}">{}\n</div>',
        (
            (kind, visible("\n".join(text for _, text in run)))
            for kind, run in groupby(lines, key=lambda line: line[0])
        ),
    )
