"""The one folder that the bundled agents work in."""

import os
import uuid
from pathlib import Path

from django.conf import settings

from reviewhub import ToolError

MAX_BYTES = 100_000


def root() -> Path:
    folder = Path(settings.REVIEWHUB_HOME, "workspace")
    folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()


def inside(path: str) -> Path:
    """Where `path` leads once `..` and links are followed. Anywhere else is refused."""
    try:
        target = (root() / path).resolve()
    except (OSError, ValueError, RuntimeError) as error:
        raise ToolError(f"{path!r} is not a usable path.") from error
    if not target.is_relative_to(root()):
        raise ToolError(f"{path!r} leads outside the workspace.")
    return target


def name_of(target: Path) -> str:
    return target.relative_to(root()).as_posix()


def existing(path: str) -> Path:
    target = inside(path)
    if not os.path.isfile(target):
        raise ToolError(f"There is no file {path!r} in the workspace.")
    return target


def files(folder: str = ".") -> list[str]:
    found = inside(folder).rglob("*")
    return sorted(name_of(path) for path in found if path.is_file() and not path.is_symlink())


def read(path: str) -> str:
    with existing(path).open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    text = data[:MAX_BYTES].decode(errors="replace")
    return f"{text}\n[Cut after {MAX_BYTES:,} bytes.]" if len(data) > MAX_BYTES else text


def write(path: str, text: str) -> None:
    """All or nothing: a crash never leaves half a file under this name."""
    target = inside(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}")
    draft.write_text(text, encoding="utf-8")
    draft.replace(target)
