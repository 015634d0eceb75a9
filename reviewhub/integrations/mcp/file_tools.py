"""The effects and diffs of file tools, which are known by their usual names and arguments."""

import difflib
from pathlib import Path
from typing import Any

from reviewhub.runtime.gate.effects.arguments import effects_of
from reviewhub.runtime.gate.paths import Place

_READERS = (
    *("read_file", "read_text_file", "read_media_file", "read_multiple_files", "get_file_info"),
    *("list_directory", "list_directory_with_sizes", "directory_tree", "search_files"),
)
# What a tool does to the paths in its arguments. A move takes the file from where it was.
_ROLES: dict[str, dict[str, str]] = {
    **{name: {"path": "reads", "paths": "reads"} for name in _READERS},
    **{name: {"path": "edits"} for name in ("write_file", "edit_file", "create_directory")},
    "move_file": {"source": "edits", "destination": "edits"},
    "delete_file": {"path": "deletes"},
}
_LARGEST_COMPARED = 200_000  # bytes, since comparing two texts can take quadratic time


def roles_of(name: str, parameters: list[str]) -> dict[str, list[str]]:
    """As the options `reads`, `edits` and `deletes` of `@tool`."""
    options: dict[str, list[str]] = {}
    for argument, role in _ROLES.get(name, {}).items():
        if argument in parameters:
            options.setdefault(role, []).append(argument)
    return options


def diff_of(name: str, arguments: dict[str, Any], place: Place) -> str | None:
    """None for any other tool, and for arguments of another form than the usual one."""
    path, content, edits = (arguments.get(each) for each in ("path", "content", "edits"))
    if not isinstance(path, str) or name not in ("write_file", "edit_file"):
        return None
    old = _text_of(path, place)
    if name == "write_file" and isinstance(content, str):
        return _between(old or "", content, path if old is not None else "(not read)", path)
    try:
        pairs = [(str(each["oldText"]), str(each["newText"])) for each in edits or ()]
    except (KeyError, TypeError):
        return None
    new = old
    for before, after in pairs:
        # Servers differ on a text that is not found, or is found twice.
        new = new.replace(before, after) if new and new.count(before) == 1 else None
    if old is not None and new is not None:
        return _between(old, new, path, path)
    return "".join(_between(*pair, f"{path} (a part)", path) or "" for pair in pairs) or None


def _text_of(path: str, place: Place) -> str | None:
    """Read only inside the server's own folder, and never a key: a card is shown to a team."""
    if not place.local or path.startswith("~"):
        return None
    if any(each.risky for each in effects_of((("path", "reads"),), {"path": path}, place)):
        return None
    try:
        file = Path(place.cwd, path).resolve()
        if not file.is_relative_to(place.cwd):
            return None
        if not file.exists():
            return ""
        is_small = file.is_file() and file.stat().st_size <= _LARGEST_COMPARED
        return file.read_bytes().decode() if is_small else None
    except (OSError, ValueError):
        return None


def _between(old: str, new: str, old_name: str, new_name: str) -> str | None:
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    lines = difflib.unified_diff(before, after, old_name, new_name)
    return "".join(line.removesuffix("\n") + "\n" for line in lines) or None
