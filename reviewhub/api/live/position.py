"""An event's id. It says all that its client has been sent, so any web process can carry on."""

import re
import zlib
from dataclasses import dataclass
from typing import Self

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec

_ID = re.compile(r"[0-9]{1,18}(-[0-9]{1,18}){5}")


def checksum(text: str) -> int:
    return zlib.crc32(text.encode())


@dataclass
class Position:
    checkpoint: int = 0  # the last step
    call: int = 0  # since that step: the last model call whose text was sent whole
    characters: int = 0  # how much was sent of the text after that one
    text_checksum: int = 0  # of those characters, to tell if the model has begun again differently
    seq: int = 0  # the last event of the trail that was reported
    status_checksum: int = 0  # of the last status

    @classmethod
    def read(cls, id: str) -> Self:
        if id == "0":
            return cls()
        if not _ID.fullmatch(id):
            raise Invalid("Last-Event-ID must be the id of an event, or 0 for the whole history.")
        return cls(*map(int, id.split("-")))

    def __str__(self) -> str:
        return "-".join(map(str, codec.fields(self)))
