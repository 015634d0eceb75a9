"""Pictures and documents that a person attaches to an input."""

from collections.abc import Iterable
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from django.core.files.uploadedfile import UploadedFile

from reviewhub.dashboard.display.text import plain
from reviewhub.refusals import Invalid, Refusal
from reviewhub.runtime.basics import codec, file_types, limits
from reviewhub.runtime.basics.media import Document, Image, Media

_TYPES = {Image: file_types.IMAGES, Document: file_types.DOCUMENTS}
# Browsers give these other types than text/plain, and different ones on each system.
_TEXT_ENDINGS = (".csv", ".json", ".log", ".md", ".tsv", ".xml", ".yaml", ".yml")
_WORDS = {
    Image: f"PNG, JPEG, GIF or WebP up to {limits.IMAGE_BYTES / limits.MB:g} MB",
    Document: f"PDF or text up to {limits.DOCUMENT_BYTES / limits.MB:g} MB",
}


@dataclass(frozen=True)
class Upload:
    """A form's field for files."""

    name: str
    label: str
    kinds: tuple[Any, ...] = (Image, Document)
    several: bool = True

    @classmethod
    def for_state(cls, key: str, hint: Any) -> "Upload | None":
        """None unless the key's type is a file or a list of them, which may be optional."""
        kinds = _choices(hint)
        several = len(kinds) == 1 and get_origin(kinds[0]) is list
        kinds = _choices(get_args(kinds[0])[0]) if several else kinds
        if not kinds or not all(kind in (Image, Document) for kind in kinds):
            return None
        return cls(f"files-{codec.digest(key).hex()[:8]}", plain(key), kinds, several)

    @property
    def accepted(self) -> str:
        types = [media_type for kind in self.kinds for media_type in _TYPES[kind]]
        return ",".join([*types, *(_TEXT_ENDINGS if Document in self.kinds else ())])

    @property
    def help(self) -> str:
        return "; ".join(_WORDS[kind] for kind in self.kinds) + "."

    def read(self, files: Iterable[UploadedFile]) -> list[Media]:
        return [self._read(each) for each in files]

    def _read(self, file: UploadedFile) -> Media:
        name, media_type = plain(file.name)[: limits.TITLE_CHARACTERS], file.content_type or ""
        if name.lower().endswith(_TEXT_ENDINGS):
            media_type = file_types.TEXT
        try:
            if media_type not in self.accepted.split(","):
                raise Invalid(f"This field takes {self.help}")
            if media_type in file_types.IMAGES:
                return Image(file.read(), media_type)
            return Document(file.read(), media_type, name.strip() or None)
        except Refusal as refusal:
            raise type(refusal)(f"{name}: {refusal.message}") from None


def _choices(hint: Any) -> tuple[Any, ...]:
    each = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    return tuple(kind for kind in each if kind is not NoneType)
