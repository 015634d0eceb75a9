"""`Image` and `Document`, and the files of one thread.

Each is a dict: the small block that refers to its file. So whatever stores, compares or shows JSON
handles it as it is, and only the bytes need a way of their own. `codec` hands each one that it
admits to the `Files` in use, and gives each reference that it reads back to the same `Files`.
"""

import dataclasses
import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn, Self

from pydantic import BaseModel
from pydantic_core import core_schema

from reviewhub.refusals import Invalid, NotFound, Refusal
from reviewhub.runtime.basics import file_types, limits

MARK = '"type":"stored"'  # in the JSON of any value that refers to a file
_DIGEST = re.compile(r"[0-9a-f]{64}")

_in_use: ContextVar["Files | None"] = ContextVar("reviewhub_files", default=None)


class Media(dict[str, Any]):
    _kind: str
    _data: bytes | None = None
    _files: "Files | None" = None  # where the bytes are, if it was read from storage

    def _refer_to(self, data: bytes, media_type: str, **measures: int) -> None:
        self._data = data
        digest = hashlib.sha256(data).hexdigest()
        source = {"type": "stored", "media_type": media_type, "digest": digest, "size": len(data)}
        dict.update(self, type=self._kind, source=source | measures)

    @property
    def data(self) -> bytes:
        """The bytes, which are read from storage on first use."""
        if (data := self._load()) is None:
            raise NotFound(f"This thread holds no such {self._kind}.")
        return data

    @property
    def media_type(self) -> str:
        return str(self["source"]["media_type"])

    def _load(self) -> bytes | None:
        if self._data is None and self._files:
            data = self._files.load(self["source"]["digest"], self.media_type)
            self._data = data if data and len(data) == self["source"]["size"] else None
        return self._data

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.media_type}, {self['source']['size']:,} bytes>"

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self["source"]["digest"])

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        title = (self["title"],) if "title" in self else ()
        return type(self), (self.data, self.media_type, *title)

    def _unchangeable(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(f"{self!r} cannot be changed. Make a new one.")

    __setitem__ = __delitem__ = __ior__ = _unchangeable
    clear = pop = popitem = setdefault = update = _unchangeable

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            cls._validate, serialization=core_schema.simple_ser_schema("any")
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: Any) -> dict[str, Any]:
        parts = {"type": {"const": cls._kind}, "source": {"type": "object"}}
        return {"type": "object", "properties": parts, "required": list(parts)}

    @classmethod
    def _validate(cls, value: Any) -> Self:
        found = revive(value) if type(value) is dict else value
        if not isinstance(found, cls):
            raise ValueError(f"it must be {'an' if cls is Image else 'a'} {cls.__name__}")
        try:
            found.data  # noqa: B018 - a reference that someone typed may lead nowhere
        except Refusal as refusal:
            raise ValueError(refusal.message.rstrip(".")) from None
        return found


class Image(Media):
    """A picture: PNG, JPEG, GIF or WebP."""

    _kind = "image"

    def __init__(self, data: bytes, media_type: str) -> None:
        data = _as_bytes(data, "An image")
        width, height = file_types.check_image(data, media_type)
        self._refer_to(data, media_type, width=width, height=height)


class Document(Media):
    """A PDF, or plain text in UTF-8."""

    _kind = "document"

    def __init__(self, data: bytes, media_type: str, title: str | None = None) -> None:
        data = _as_bytes(data, "A document")
        if str(media_type).startswith("text/"):  # the API takes CSV or Markdown as plain text
            media_type = file_types.TEXT
        file_types.check_document(data, media_type)
        if title is not None and not _is_title(title):
            raise Invalid(f"A title is text of 1 to {limits.TITLE_CHARACTERS} characters.")
        self._refer_to(data, media_type)
        if title is not None:
            dict.update(self, title=title)

    @property
    def title(self) -> str | None:
        return self.get("title")


def _as_bytes(data: object, what: str) -> bytes:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise Invalid(f"{what}'s data must be bytes, not {type(data).__name__}.")
    return bytes(data)


def _is_title(title: object) -> bool:
    return (
        isinstance(title, str)
        and 0 < len(title.strip()) <= len(title) <= limits.TITLE_CHARACTERS
        and title.encode(errors="replace").decode() == title  # no lone surrogate
    )


class Files:
    """The files of one thread. This class keeps them in memory, and `ThreadFiles` in a database."""

    def __init__(self) -> None:
        self.unsaved: dict[tuple[str, str], bytes] = {}  # by digest and media type

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _in_use.set(self)
        try:
            yield
        finally:
            _in_use.reset(token)

    def add(self, digest: str, media_type: str, data: bytes) -> None:
        self.unsaved[digest, media_type] = data

    def load(self, digest: str, media_type: str) -> bytes | None:
        return self.unsaved.get((digest, media_type))


def keep(media: Media) -> None:
    """Have the thread hold this file. If only a reference to it is at hand, nothing happens."""
    files = _in_use.get()
    if files and media._files is not files and (data := media._load()):
        files.add(media["source"]["digest"], media.media_type, data)


def is_reference(value: Any) -> bool:
    """Whether it has the shape of an Image or a Document. Anybody can type that shape."""
    if not isinstance(value, dict) or not isinstance(source := value.get("source"), dict):
        return False
    if source.get("type") != "stored" or not isinstance(digest := source.get("digest"), str):
        return False
    if value.get("type") == "image":
        types, numbers, fits = file_types.IMAGES, ["size", "width", "height"], len(value) == 2
    elif value.get("type") == "document":
        types, numbers = file_types.DOCUMENTS, ["size"]
        fits = len(value) == 2 or (len(value) == 3 and _is_title(value.get("title")))
    else:
        return False
    return (
        fits
        and len(source) == 3 + len(numbers)
        and bool(_DIGEST.fullmatch(digest))
        and source.get("media_type") in list(types)
        and all(type(source.get(name)) is int and 0 < source[name] < 2**31 for name in numbers)
    )


def revive(value: dict[str, Any], files: Files | None = None) -> dict[str, Any]:
    """The Image or Document that a reference stands for in this thread. Any other dict as it is."""
    if "source" not in value or not (files := files or _in_use.get()) or not is_reference(value):
        return value
    media: Media = dict.__new__(Image if value["type"] == "image" else Document)
    dict.update(media, value)
    media._files = files
    return media


def references_in(value: Any, depth: int = 0) -> Iterator[dict[str, Any]]:
    """Every file that a value refers to, in order, also from inside an author's own objects."""
    if is_reference(value):
        yield value
        return
    if isinstance(value, BaseModel):
        value = dict(value)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = [getattr(value, each.name, None) for each in dataclasses.fields(value)]
    if isinstance(value, dict | list | tuple | set | frozenset) and depth < limits.NESTING:
        for item in value.values() if isinstance(value, dict) else value:
            yield from references_in(item, depth + 1)


def replace_references(value: Any, change: Callable[[dict[str, Any]], Any]) -> Any:
    """A copy of a JSON value, with what `change` makes of each file in that file's place."""
    if is_reference(value):
        return change(value)
    if type(value) is dict:
        return {key: replace_references(item, change) for key, item in value.items()}
    if type(value) is list:
        return [replace_references(item, change) for item in value]
    return value


def revive_all(value: Any) -> Any:
    """The value with an Image or a Document for each reference in its plain lists and dicts."""
    if not any(type(each) is dict for each in references_in(value)):
        return value
    return replace_references(value, revive)


def label(reference: dict[str, Any]) -> str:
    """How a file is named in running text."""
    title = reference.get("title")
    return f"[{reference['type']}: {title}]" if title else f"[{reference['type']}]"
