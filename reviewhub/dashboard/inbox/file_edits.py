"""Finds the edit of a file among a call's arguments, so that a card can show it as a diff.

Tools have no common form for an edit, but most use one of a few pairs of names.
"""

from collections.abc import Sequence
from typing import Any

from reviewhub.dashboard.display import diffs

# Comparing two texts can take quadratic time, so longer ones are shown as plain arguments.
MOST_COMPARED_LINES = 2000
_PAIRS = (
    ("old_string", "new_string"),
    ("old_str", "new_str"),
    ("old_text", "new_text"),
    ("oldText", "newText"),
    ("oldString", "newString"),
    ("old_content", "new_content"),
)
# These could be about anything, so they count only beside a path.
_VAGUE_PAIRS = (("old", "new"), ("search", "replace"), ("find", "replace"))
_PATHS = ("file_path", "filePath", "path", "file", "filename", "notebook_path")
_WHOLE_TEXTS = ("content", "contents", "file_text", "new_source")
_PATCHES = ("patch", "diff", "input")


def take_diffs(arguments: dict[str, Any]) -> list[str]:
    """The diffs. The arguments that they show in full are taken out of `arguments`."""
    texts = {name: value for name, value in arguments.items() if value and isinstance(value, str)}
    has_path = any(name in texts for name in _PATHS)
    known = (*_PAIRS, *_VAGUE_PAIRS) if has_path else _PAIRS
    if pair := _pair_in(arguments, known):
        return [_take(arguments, pair)]
    edits = arguments.get("edits")
    if (
        isinstance(edits, list)
        and edits
        and all(pairs := [_pair_in(each, known) for each in edits])
    ):
        rest = [dict(edit) for edit in arguments.pop("edits")]
        found = [_take(edit, pair) for edit, pair in zip(rest, pairs, strict=True) if pair]
        if any(rest):
            arguments["edits"] = rest
        return found
    if has_path and (whole := next((name for name in _WHOLE_TEXTS if name in texts), None)):
        return [diffs.between("", arguments.pop(whole))]
    return [arguments.pop(name) for name in _PATCHES if _is_patch(texts.get(name, ""))]


def _pair_in(edit: Any, known: Sequence[tuple[str, str]]) -> tuple[str, str] | None:
    if not isinstance(edit, dict):
        return None
    for pair in known:
        texts = [edit.get(name) for name in pair]
        if all(isinstance(text, str) and text.count("\n") < MOST_COMPARED_LINES for text in texts):
            return pair if any(texts) else None
    return None


def _take(edit: dict[str, Any], pair: tuple[str, str]) -> str:
    return diffs.between(*map(edit.pop, pair))


def _is_patch(text: str) -> bool:
    return text.startswith(("diff --git ", "--- ", "@@ ", "*** Begin Patch"))
