"""Hides the values of secret arguments wherever they turn up."""

import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from reviewhub.refusals import Invalid
from reviewhub.runtime import codec

MASK = "••••••"
# A shorter value would match ordinary words, so it is hidden only under its own name.
_SHORTEST = 4


class Secrets:
    """A thread's secret arguments, as [name, value] pairs."""

    def __init__(self, pairs: Iterable[Sequence[Any]] = ()) -> None:
        self.pairs: list[list[Any]] = []
        self._texts: list[str] = []
        for name, value in pairs:
            self.add(name, value)

    def __bool__(self) -> bool:
        return bool(self.pairs)

    def add(self, name: str, value: Any) -> None:
        if value is None or value == "" or [name, value] in self.pairs:
            return
        self.pairs.append([name, value])
        # Longest first, so that one secret inside another leaves no remainder.
        self._texts = sorted({*self._texts, *_spellings(value)}, key=len, reverse=True)

    def mask(self, value: Any) -> Any:
        if not self.pairs:
            return value
        if isinstance(value, str):
            for text in self._texts:
                value = value.replace(text, MASK)
            return value
        if isinstance(value, dict):
            return {
                self.mask(key): MASK if [key, item] in self.pairs else self.mask(item)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.mask(item) for item in value]
        return MASK if type(value) in (int, float) and str(value) in self._texts else value

    def restore(self, edited: Any, original: Any) -> Any:
        """Put back the secrets in whatever a person left as it was shown to them."""
        if isinstance(edited, dict) and isinstance(original, dict):
            return {
                key: self.restore(item, original[key]) if key in original else item
                for key, item in edited.items()
            }
        if edited == MASK or codec.same(edited, self.mask(original)):
            return original
        if isinstance(edited, list) and isinstance(original, list):
            return [*map(self.restore, edited, original), *edited[len(original) :]]
        if isinstance(edited, str) and isinstance(original, str) and MASK in edited and self._texts:
            return self._refill(edited, original)
        return edited

    def _refill(self, edited: str, original: str) -> str:
        hidden = re.findall("|".join(map(re.escape, [*self._texts, MASK])), original)
        first, *rest = edited.split(MASK)
        if len(rest) != len(hidden):
            raise Invalid(f"Keep each {MASK} in an edited text, or write the values out.")
        return first + "".join(map(operator.add, hidden, rest))


def _spellings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _spellings(item)
    elif type(value) in (str, int, float) and len(text := str(value)) >= _SHORTEST:
        yield from (text, codec.encode(text)[1:-1], repr(text)[1:-1])
