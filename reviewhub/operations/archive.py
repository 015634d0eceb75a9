"""A backup file: gzipped lines of JSON, a header and then batches of rows."""

import gzip
import json
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from reviewhub.refusals import Conflict, Invalid, NotFound

FORMAT = "reviewhub-backup/1"
_END = {"end": True}


def write(file: Path, header: dict[str, Any], batches: Iterable[dict[str, Any]]) -> None:
    """The file appears whole or not at all, and only its owner can read it."""
    if file.exists():
        raise Conflict(f"{file} already exists. Name a new file.")
    if not file.parent.is_dir():
        raise NotFound(f"There is no folder {file.parent}.")
    handle, draft = tempfile.mkstemp(dir=file.parent, prefix=f".{file.name}.")
    try:
        with open(handle, "wb") as raw:
            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=raw) as packed:
                for line in chain([{"format": FORMAT, **header}], batches, [_END]):
                    packed.write(json.dumps(line, separators=(",", ":")).encode() + b"\n")
            raw.flush()
            os.fsync(handle)
        os.replace(draft, file)
    finally:
        Path(draft).unlink(missing_ok=True)


def read(file: Path) -> tuple[dict[str, Any], Iterator[dict[str, Any]]]:
    """The header and the batches. Damage may come to light only after the last batch."""
    if not file.is_file():
        raise NotFound(f"There is no file {file}.")
    lines = _lines(file)
    header = next(lines, None)
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise Invalid(f"{file} is not a backup that this version of ReviewHub can read.")
    return header, lines


def _lines(file: Path) -> Iterator[dict[str, Any]]:
    try:
        with gzip.open(file) as packed:
            for line in map(json.loads, packed):
                if line == _END:
                    packed.read()  # the checksum comes last
                    return
                yield line
    except (EOFError, ValueError, gzip.BadGzipFile, zlib.error):
        pass
    raise Invalid(f"{file} is damaged, cut short or not a backup. Nothing was restored.")
