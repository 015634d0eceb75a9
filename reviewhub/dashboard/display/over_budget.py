"""Folds each value whole, once a page has spent its budget for HTML."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from django.utils.safestring import SafeString

from reviewhub.dashboard.display import budget, folds
from reviewhub.dashboard.display.text import count_hidden

_NEVER_FOLDED = 300  # characters; a bar would be no shorter


def while_there_is_room(value: Any, show: Callable[[], SafeString]) -> SafeString:
    """What `show` makes of a value, or a fold of all of it once the page has spent its budget."""
    left = budget.current()
    # When a fold is fetched, we cannot know whether the first rendering folded this whole value.
    # So we look for that fold, and then for folds inside the value.
    if left.html_characters <= 0 or folds.is_looking():
        size = len(value if isinstance(value, str) else json.dumps(value, default=str))
        if size > _NEVER_FOLDED:
            whole = folds.Fold([value], lambda _: _describe(value, size), lambda _: (show(), 1))
            bar = whole.render(small=False)
            if not folds.is_looking():
                return bar
    html = show()
    left.html_characters -= len(html)
    return html


def _describe(value: Any, size: int) -> str:
    summary = f"{size:,} characters"
    if hidden := _count_hidden_in(value):
        summary += f", {hidden:,} of them hidden"
    return summary


def _count_hidden_in(value: Any) -> int:
    """Counts in the keys and texts themselves, because JSON writes hidden characters as escapes."""
    if isinstance(value, Mapping):
        return sum(map(_count_hidden_in, value.items()))
    if isinstance(value, list | tuple):
        return sum(map(_count_hidden_in, value))
    return count_hidden(value) if isinstance(value, str) else 0
