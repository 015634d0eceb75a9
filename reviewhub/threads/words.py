"""Searching for words in a value."""

from collections.abc import Iterator
from typing import Any

from reviewhub.core.folding import fold

LONGEST_SEARCH = 400


def words_in(search: str) -> list[str]:
    return list(dict.fromkeys(fold(search[:LONGEST_SEARCH]).split()))


def texts_in(value: Any) -> Iterator[str]:
    """Each text and number in a JSON value, without the keys."""
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif type(value) in (int, float) or isinstance(value, str):
        yield str(value)


def has_all(words: list[str], value: Any) -> bool:
    """Whether each of these folded words is somewhere in a JSON value."""
    text = fold("\n".join(texts_in(value)))
    return all(word in text for word in words)
