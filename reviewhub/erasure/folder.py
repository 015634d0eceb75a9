"""The data folder's other files: logs, the agents' workspace, and whatever was put there."""

import gzip
import json
import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from django.conf import settings

from reviewhub.erasure import compaction, mail
from reviewhub.erasure.plan import ErasureRequest, Plan, some_of
from reviewhub.erasure.reading import text_of_bytes
from reviewhub.erasure.targets import Targets
from reviewhub.erasure.text import HIDDEN, Text

_LOG = re.compile(r".+\.(log|out|err)(\.\d+)?")
# An entry as `core.logs` writes it for a thread: as JSON, or as a line and perhaps a traceback.
_AS_JSON = r'^\{.*"thread": ("(?:[^"\\\s]|\\u[0-9a-f]{4})+").*'
_AS_LINES = r"^\d\d:.* thread=(\S+) .*(?:\n(?!\d\d:).+)*"
_ENTRY = re.compile(f"{_AS_JSON}|{_AS_LINES}", re.MULTILINE)
_PIECE = 1 << 20
_OVERLAP = 1 << 14


def find(erasure: ErasureRequest, targets: Targets, plan: Plan) -> None:
    if erasure.teams is not None:
        return  # These files are no one team's, and another team may have used a thread's id.
    home = Path(settings.REVIEWHUB_HOME)
    if erasure.text:
        _find_text(erasure.text, home, plan)
    else:
        ids = {public_id for _, public_id in targets.began_after}
        blank = partial(_without_entries, ids)
        logs = [f for f in _files(home) if _is_log(home, f) and _would_change(blank, f)]
        plan.add("Logs in the data folder", dict.fromkeys(logs, ""), partial(_overwrite, blank))


def _find_text(text: Text, home: Path, plan: Plan) -> None:
    found, kept, unread = {}, [], []
    for file in _files(home):
        name = str(file.relative_to(home))
        try:
            if text.is_in(name):
                kept.append(name)
            elif any(map(text.is_in, _pieces(file))):
                is_ours = _is_log(home, file) or file.is_relative_to(home / "workspace")
                if is_ours and _is_text(file) and os.access(file, os.W_OK):
                    found[file] = ""
                else:
                    kept.append(name)
        except (OSError, EOFError, zlib.error):
            unread.append(name)
    hide = partial(_without_text, text)
    plan.add("Logs and workspace files, overwritten in place", found, partial(_overwrite, hide))
    if kept:
        plan.kept.append(
            f"Files in the data folder: {text.hide(some_of(kept))}. Erasure renames no file, and "
            "rewrites only logs and the workspace's text files."
        )
    if unread:
        plan.kept.append(f"Perhaps in files that cannot be read: {text.hide(some_of(unread))}.")


def _files(home: Path) -> Iterator[Path]:
    # Opening and closing a file of the live database would drop this process's locks on it.
    live = compaction.database_files()
    for parent, _, names in os.walk(home):
        for file in (Path(parent, name) for name in sorted(names)):
            is_mail = file.parent == mail.folder() and file.suffix == ".log"
            if file.is_file() and not (is_mail or file.is_symlink() or file.resolve() in live):
                yield file


def _is_log(home: Path, file: Path) -> bool:
    return bool(_LOG.fullmatch(file.name)) and not file.is_relative_to(home / "workspace")


def _start(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(_OVERLAP)


def _is_text(file: Path) -> bool:
    return b"\0" not in (start := _start(file)) and not start.startswith(b"%PDF-")


def _pieces(file: Path) -> Iterator[str]:
    start = _start(file)
    if start.startswith(b"%PDF-"):
        yield text_of_bytes(file.read_bytes())
        return
    with gzip.open(file) if start.startswith(b"\x1f\x8b") else file.open("rb") as opened:
        before = b""
        while piece := opened.read(_PIECE):
            yield (before + piece).decode(errors="replace")
            before = piece[-_OVERLAP:]


def _without_text(text: Text, lines: str) -> str:
    if not text.is_in(lines):
        return lines
    hide = partial(text.hide, keep_size=True)
    return hide("".join(map(hide, lines.splitlines(keepends=True))))  # line by line is quicker


def _without_entries(thread_ids: set[str], lines: str) -> str:
    def blanked(entry: re.Match[str]) -> str:
        name = json.loads(entry[1]) if entry[1] else entry[2]
        size = len(entry[0].encode(errors="surrogateescape"))
        return HIDDEN.ljust(size) if name in thread_ids else entry[0]

    return _ENTRY.sub(blanked, lines)


def _changes(change: Callable[[str], str], file: Path) -> Iterator[tuple[int, bytes]]:
    """Where the file differs once it is changed, and the bytes that belong there."""
    with file.open("rb") as opened:
        while before := b"".join(opened.readlines(_PIECE)):
            after = change(before.decode(errors="surrogateescape")).encode(errors="surrogateescape")
            if after != before:
                yield opened.tell() - len(before), after


def _would_change(change: Callable[[str], str], file: Path) -> bool:
    return os.access(file, os.R_OK | os.W_OK) and any(_changes(change, file))


def _overwrite(change: Callable[[str], str], files: Sequence[Path]) -> None:
    """In place and at the same size, so that a process can go on writing to its log."""
    for file in files:
        with file.open("r+b") as opened:
            for offset, data in _changes(change, file):
                opened.seek(offset)
                opened.write(data)
