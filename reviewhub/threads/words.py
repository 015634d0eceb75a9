"""Text as a search compares it. Neither database can be relied on for letter case outside ASCII."""

import unicodedata
from collections.abc import Iterator
from typing import Any

from reviewhub.runtime.basics import codec

LONGEST_SEARCH = 400


def fold(text: str) -> str:
    """The same for texts that differ only in letter case, width or how accents are composed."""
    folded = unicodedata.normalize("NFKC", codec.column_text(text)).casefold()
    # Turkish has a dotted and a dotless i, whose capitals other languages pair differently.
    return folded.replace("i\u0307", "i").replace("\u0131", "i")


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
