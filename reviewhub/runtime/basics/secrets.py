"""Hides a thread's secrets wherever they turn up."""

import json
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import quote, quote_plus

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec, media

MASK = "••••••"
# A shorter value would match ordinary words, so it is hidden only under its own name.
_SHORTEST = 4
_SCHEMA_DATA = ("const", "default", "description", "enum", "examples", "pattern", "title")
_NOTHING = object()
_WORD_OR_NUMBER = re.compile(r"[A-Za-z]{1,15}|[0-9.]{1,7}")
_CREDENTIAL = re.compile(r"(pass\w*|pwd|secret|token|key|pin|code|otp|cv[cv]|credential)s?$", re.I)


class Secrets:
    """Its secret arguments and the secrets that a thread was started with, as [name, value]."""

    def __init__(self, pairs: Iterable[Sequence[Any]] = ()) -> None:
        self.pairs: list[list[Any]] = []
        self._texts: list[str] = []
        for name, value in pairs:
            self.add(name, value)

    @classmethod
    def given(cls, secrets: dict[str, Any]) -> "Secrets":
        """Those that a thread is started with."""
        return cls(pair for name, value in secrets.items() for pair in _parts(name, value))

    def __bool__(self) -> bool:
        return bool(self.pairs)

    def add(self, name: str, value: Any) -> None:
        if value is None or value == "" or [name, value] in self.pairs:
            return
        self.pairs.append([name, value])
        # Longest first, so that one secret inside another leaves no remainder.
        texts = {*self._texts, *(list(_spellings(value)) or _under_its_name(name, value))}
        self._texts = sorted(texts, key=len, reverse=True)

    def mask(self, value: Any) -> Any:
        if not self.pairs:
            return value
        if isinstance(value, str):
            for text in self._texts:
                value = value.replace(text, MASK)
            return value
        if media.is_reference(value):  # a short secret can turn up in a digest or a size by chance
            title = value.get("title")
            return value if self.mask(title) == title else {**value, "title": MASK}
        if isinstance(value, dict):
            return {
                self._mask_key(key): MASK if [key, item] in self.pairs else self.mask(item)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.mask(item) for item in value]
        return MASK if type(value) in (int, float) and str(value) in self._texts else value

    def _mask_key(self, key: str) -> Any:
        # The password "password" must not hide the name of its own argument.
        return key if any(key == name for name, _ in self.pairs) else self.mask(key)

    def mask_schema(self, schema: Any) -> Any:
        """Mask the values and words in a JSON Schema, and leave what makes it a schema."""
        if isinstance(schema, list):
            return [self.mask_schema(item) for item in schema]
        if not (self.pairs and isinstance(schema, dict)):
            return schema
        masked = {}
        for key, item in schema.items():
            if key in ("properties", "$defs") and isinstance(item, dict):
                masked[key] = {name: self.mask_schema(each) for name, each in item.items()}
            else:
                masked[key] = self.mask(item) if key in _SCHEMA_DATA else self.mask_schema(item)
        return masked

    def learn(self, edited: Any, original: Any) -> None:
        """What a person puts in a secret's place, or under a secret's name, is secret too."""
        if isinstance(edited, list):
            for item in edited if self.pairs else ():
                self.learn(item, None)
        elif isinstance(edited, dict):
            for key, item in edited.items():
                was = original.get(key) if isinstance(original, dict) else None
                if any(key == name or was == value for name, value in self.pairs):
                    self.add(key, item)
                self.learn(item, was)

    def restore(self, edited: Any, original: Any) -> Any:
        """Put the secrets back where a person left their masks in place."""
        if isinstance(edited, dict):
            old = original if isinstance(original, dict) else {}
            keys = {self._mask_key(key): key for key in old}
            return {
                keys.get(key, key): self.restore(item, old.get(keys.get(key, key), _NOTHING))
                for key, item in edited.items()
            }
        if original is not _NOTHING and (edited == MASK or codec.same(edited, self.mask(original))):
            return original
        if isinstance(edited, list):
            partners = self._partners(edited, original if isinstance(original, list) else [])
            return list(map(self.restore, edited, partners))
        if isinstance(edited, str) and MASK in edited and self._texts:
            return self._refill(edited, original if isinstance(original, str) else "")
        return edited

    def _partners(self, edited: list[Any], original: list[Any]) -> list[Any]:
        """Match each edited item with its original. Items may have been added, dropped or moved."""
        shown = [codec.digest(self.mask(item)) for item in original]
        places = {digest: index for index, digest in enumerate(shown)}
        found = [
            index if shown[index : index + 1] == [digest] else places.get(digest)
            for index, digest in enumerate(map(codec.digest, edited))
        ]
        taken = set(found)
        free = [index for index in range(len(original)) if index not in taken]
        changed = [index for index, place in enumerate(found) if place is None]
        moved = dict(zip(changed, free, strict=True)) if len(changed) == len(free) else {}
        for index in changed:
            found[index] = moved.get(index, index if index in free else None)
        return [_NOTHING if place is None else original[place] for place in found]

    def _refill(self, edited: str, original: str) -> str:
        hidden = re.findall("|".join(map(re.escape, [*self._texts, MASK])), original)
        first, *rest = edited.split(MASK)
        if len(rest) != len(hidden):
            raise Invalid(
                f"A changed value holds a secret. Keep each {MASK} in place, or type it out."
            )
        return first + "".join(map(operator.add, hidden, rest))


def _parts(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The values to hide of one secret, each with its name.

    An object, such as an OAuth reply, also holds things like "Bearer" and 3600. Hiding those would
    blank out amounts on cards and words in what the model reads.
    """
    if isinstance(value, list):
        for item in value:
            yield from _parts(name, item)
    elif isinstance(value, dict):
        for key, item in value.items():
            is_ordinary = not isinstance(item, dict | list) and _WORD_OR_NUMBER.fullmatch(str(item))
            if not is_ordinary or _CREDENTIAL.search(key):
                yield from _parts(key, item)
    else:
        yield name, value


def _spellings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _spellings(item)
    elif type(value) in (str, int, float) and len(text := str(value)) >= _SHORTEST:
        yield from (text, codec.encode(text)[1:-1], json.dumps(text)[1:-1], repr(text)[1:-1])
        # An HTTP client's error quotes the address that it asked for.
        yield from (quote(codec.clean_text(text), safe=""), quote_plus(codec.clean_text(text)))


def _under_its_name(name: str, value: Any) -> list[str]:
    """A short text as it stands in JSON, which is how a model is sent a tool's result."""
    return [codec.encode({name: value})[1:-1]] if isinstance(value, str) else []
