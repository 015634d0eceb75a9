"""Log lines that name the thread they are about and hold no secrets."""

import json
import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cache
from typing import Any
from urllib.parse import unquote

MASK = "[secret]"

_SECRET_NAME = re.compile(r"KEY|SECRET|TOKEN|PASSWORD")
_URL_PASSWORD = re.compile(r"(://[^/\s:@]*:)([^/\s]+)(?=@)")
_SECRET_SHAPES = re.compile(
    r"(\b)(?:rh_|whsec_|sk-ant-|xoxb-|xapp-)[\w+/=-]{16,}"
    r"|(\bBearer )[\w.~+/=-]{16,}"
    r"|(/accounts/reset/)[\w-]+/[\w-]+"
    r"|([?&](?:code|state|ticket|token|password)=)[^&\s\"]+"
)

_Subject = tuple[dict[str, str], Callable[[str], str]]
_subject: ContextVar[_Subject | None] = ContextVar("log_subject", default=None)


@contextmanager
def about(*, mask: Callable[[str], str] = str, **fields: str) -> Iterator[None]:
    """Add `fields` to whatever is logged in this block, and pass its text through `mask`."""
    token = _subject.set((fields, mask))
    try:
        yield
    finally:
        _subject.reset(token)


def scrub(text: str) -> str:
    """`text` without the environment's secrets, or anything shaped like a credential."""
    for secret in _configured_secrets():
        text = text.replace(secret, MASK)
    text = _URL_PASSWORD.sub(rf"\1{MASK}", text)
    return _SECRET_SHAPES.sub(lambda found: found[found.lastindex or 0] + MASK, text)


@cache
def _configured_secrets() -> list[str]:
    found = {value for name, value in os.environ.items() if _SECRET_NAME.search(name)}
    for value in os.environ.values():
        found.update(unquote(password) for _, password in _URL_PASSWORD.findall(value))
    # A short value also occurs in ordinary words, and masking it there would reveal it.
    return sorted((value for value in found if len(value) >= 12), key=len, reverse=True)


class Formatter(logging.Formatter):
    """One JSON object a line, or with `as_json` off the same for a person at a terminal."""

    def __init__(self, as_json: bool = True) -> None:
        super().__init__()
        self.as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        fields, mask = _subject.get() or ({}, str)
        when = datetime.fromtimestamp(record.created, UTC)
        message = scrub(mask(record.getMessage()))
        trace = scrub(mask(self.formatException(record.exc_info))) if record.exc_info else ""
        if not self.as_json:
            words = [f"{when.astimezone():%X}", record.levelname, message]
            line = " ".join(words + [f"{name}={value}" for name, value in fields.items()])
            return "\n".join([_printable(line), *map(_printable, trace.splitlines())])
        entry: dict[str, Any] = {
            "time": when.isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": message,
            **fields,
        }
        return json.dumps({**entry, "exception": trace} if trace else entry)


def _printable(text: str) -> str:
    # A model's or a stranger's text must not forge a line or drive the terminal.
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
