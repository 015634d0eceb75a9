"""JSON as text: what may be stored, and how it is written, compared and copied."""

import hashlib
import json
import math
import operator
from collections.abc import Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from reviewhub.refusals import Invalid, TooLarge
from reviewhub.runtime.basics import limits, media
from reviewhub.runtime.basics.errors import StateError
from reviewhub.runtime.basics.media import Media

CODEC = 1  # the tag on every stored checkpoint

encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def decode(text: str) -> Any:
    # Looking at every object would slow each step, so only text that refers to a file pays for it.
    return json.loads(text, object_hook=media.revive) if media.MARK in text else json.loads(text)


def digest(*values: Any) -> bytes:
    """Equal for equal JSON, whatever the order of its keys."""
    return hashlib.sha256(_canonical(values).encode()).digest()[:16]


def check(value: Any, where: str, depth: int = 0) -> None:
    """Raise StateError unless the value would come back from JSON equal and of the same type.

    Like `clean`, it has the running thread keep the files of any Image or Document in the value.
    """
    kind = type(value)
    if kind is str:
        if not value.isascii() and clean_text(value) != value:
            raise StateError(f"{where} holds a lone surrogate, which is not valid text.")
    elif kind is dict or kind is list:
        if depth >= limits.NESTING:
            raise StateError(f"{where[:80]} is nested more than {limits.NESTING} levels deep.")
        for key, item in value.items() if kind is dict else enumerate(value):
            if kind is dict:
                if type(key) is not str:
                    raise StateError(f"{where} has the key {key!r}; keys must be strings.")
                check(key, where)
            check(item, f"{where}[{key!r}]", depth + 1)
    elif kind is float:
        if not math.isfinite(value):
            raise StateError(f"{where} is {value}, which JSON cannot hold.")
    elif value is None or kind is bool or kind is int:
        pass
    elif isinstance(value, Media):
        media.keep(value)
    else:
        raise StateError(
            f"{where} is a {kind.__name__}, which cannot be stored. "
            "Use strings, numbers, booleans, None, lists and dicts, or Image and Document."
        )


def check_input(value: Any, where: str) -> None:
    """Refuse a value from outside that cannot be stored or is past the limits."""
    try:
        check(value, where)
    except StateError as error:
        raise Invalid(str(error)) from None
    if len(encode(value).encode()) > limits.ARGUMENT_BYTES:
        raise TooLarge(f"{where} is larger than {limits.ARGUMENT_BYTES // limits.MB} MB.")


def clean_text(text: str) -> str:
    """Spell out lone surrogates, which neither databases nor the model's API accept."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def column_text(text: str) -> str:
    """Text for a plain column, where PostgreSQL also refuses NUL."""
    return clean_text(text).replace("\0", "\\x00")


def clean(value: Any, depth: int = 0) -> Any:
    """The nearest storable value, for results that cannot be refused: the call has happened."""
    if isinstance(value, str):
        return clean_text(str.__str__(value))
    if value is None or type(value) in (bool, int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, Media):
        media.keep(value)
        return value
    if isinstance(value, dict | list | tuple) and depth >= limits.NESTING - 8:
        return "[nested too deeply]"
    if isinstance(value, dict):
        items = {clean_text(str(key)): clean(item, depth + 1) for key, item in value.items()}
        return media.revive(items)
    if isinstance(value, list | tuple):
        return [clean(item, depth + 1) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    for each in media.references_in(value):  # pydantic is about to leave their bytes behind
        clean(each)
    try:
        return clean(to_jsonable_python(value, fallback=repr), depth)
    except (ValueError, TypeError):
        return clean_text(repr(value))


def fields(record: Any) -> list[Any]:
    """A flat dataclass's values. `astuple` would spend ten times as long on copying them."""
    return list(vars(record).values())


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else encode(value)


def pretty(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)


def shorten(value: Any, most: int) -> Any:
    """The value itself, or the start of its text with a note that says how much is missing.

    If the value holds an Image or a Document, that text and those files come as a list.
    """
    text = as_text(value)
    if len(text) <= most:
        return value
    cut = f"{text[:most]}\n[Cut here: {len(text) - most:,} more characters.]"
    found = media.references_in(value) if media.MARK in text else ()
    files = [each for each in found if isinstance(each, Media)]
    return [cut, *files] if files else cut


def copy(value: Any) -> Any:
    kind = type(value)
    if kind is dict:
        return {key: copy(item) for key, item in value.items()}
    if kind is list:
        return [copy(item) for item in value]
    return value


def same(a: Any, b: Any) -> bool:
    """Equality that tells 1 from 1.0 and True, and minds the order of keys."""
    if a is b:
        return True
    if type(a) is not type(b):
        return (isinstance(a, Media) or isinstance(b, Media)) and bool(a == b)
    if type(a) is dict:
        return list(a) == list(b) and all(map(same, a.values(), b.values()))
    if type(a) is list:
        return len(a) == len(b) and all(map(same, a, b))
    return bool(a == b)


def shared_start(old: Sequence[Any], new: Sequence[Any]) -> int:
    """How many leading items are the same."""
    if not all(map(operator.is_, old, new)):
        for index, (a, b) in enumerate(zip(old, new, strict=False)):
            if not same(a, b):
                return index
    return min(len(old), len(new))
