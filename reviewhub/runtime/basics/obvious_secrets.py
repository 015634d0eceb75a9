"""Hides what is plainly a secret, since an outside agent declares none.

A value is hidden only where it stands. Hiding it wherever it recurs, as for the hub's own tools,
would let a model blank out a command by also passing it as a `password`.
"""

import re
from collections.abc import Iterator
from typing import Any

from reviewhub.runtime.basics.secrets import MASK

_NAME = re.compile(
    r"(pass(word|wd|phrase)|secret|authorization|(api|secret|private|access)[_-]?key"
    r"|(api|access|auth|bearer|refresh)[_-]?token)$",
    re.IGNORECASE,
)
# None of these can hold a space or a shell's operator, so no action can hide in one.
_SHAPE = re.compile(
    r"\b(rh_|whsec_|sk-|[sr]k_live_|gh[opsu]_|github_pat_|xox[abp]-|AKIA)"
    r"(?=[\w+=-]{0,40}[0-9A-Z])[\w+=-]{16,}"  # not a mere name, such as rh_customer_backups
    r"|\b(Bearer )[\w.+/=-]{16,}",
    re.ASCII,
)


def mask(value: Any) -> Any:
    if isinstance(value, str):
        return _SHAPE.sub(lambda found: (found[1] or found[2]) + MASK, value)
    if isinstance(value, dict):
        return {key: MASK if _is_secret(key, item) else mask(item) for key, item in value.items()}
    return [mask(item) for item in value] if isinstance(value, list) else value


def _is_secret(name: str, value: Any) -> bool:
    return type(value) in (str, int) and value != "" and bool(_NAME.search(name[-32:]))


def named_secrets(arguments: dict[str, Any]) -> list[tuple[str, Any]]:
    """The values that are secret by their names, each with its name."""

    def walk(value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, dict):
            for key, item in value.items():
                yield from [(key, item)] if _is_secret(key, item) else walk(item)
        elif isinstance(value, list):
            for item in value:
                yield from walk(item)

    return list(walk(arguments))[:100]  # each is a pass over the text
