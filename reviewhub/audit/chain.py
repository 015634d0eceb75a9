"""The hash chain's arithmetic, as docs/leads/proof.md specifies it. Needs no database."""

import hashlib
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from reviewhub.runtime.basics.audit_actions import Action

VERSION = 1
SALT_BYTES = 16
ERASURE = Action.AUDIT_ERASED


class Link(NamedTuple):
    """A place in the chain. The newest is the head; one kept elsewhere is an anchor."""

    seq: int
    hash: bytes


START = Link(0, bytes(32))


class Header(NamedTuple):
    """The fields that are hashed as they are, in order, and can never be erased."""

    at: str
    team: str
    actor_kind: str
    actor_id: str
    actor_name: str
    action: str
    subject: str
    thread: str
    call: str
    agent: str
    tool: str


class Entry(NamedTuple):
    """One event as it is exported and verified."""

    version: int
    seq: int
    header: Header
    detail: str | None
    salt: bytes | None
    digest: bytes
    previous: bytes
    hash: bytes
    seal: str | None = None  # in a team's export, and there empty but for the last event


def timestamp(at: datetime) -> str:
    return at.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def digest_of(salt: bytes, detail: str) -> bytes:
    return hashlib.sha256(salt + detail.encode()).digest()


def body_of(header: Iterable[str], digest: bytes) -> bytes:
    """All that a hash covers besides the event's place, so it can be built before the lock."""
    texts = [text.encode() for text in (str(VERSION), *header)]
    return b"".join([len(text).to_bytes(4, "big") + text for text in texts]) + digest


def extend(link: Link, body: bytes) -> Link:
    seq = link.seq + 1
    return Link(seq, hashlib.sha256(link.hash + seq.to_bytes(8, "big") + body).digest())


def subject_of(seq: int) -> str:
    """How an erasure names the event that it erased."""
    return f"event:{seq}"


def seq_of(subject: str) -> int:
    """The reverse of `subject_of`. It gives 0, which is no event, for any other subject."""
    found = re.fullmatch(r"event:([0-9]{1,18})", subject)
    return int(found[1]) if found else 0
