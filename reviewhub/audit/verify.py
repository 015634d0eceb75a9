"""Checking a run of events against the chain's rules. Needs no database."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from reviewhub.audit import chain
from reviewhub.audit.chain import Entry, Link

NOT_ERASED = "its detail is gone, and no event erased it"


class Broken(Exception):
    """The first event at which the trail stops being trustworthy."""

    def __init__(self, seq: int, problem: str) -> None:
        super().__init__(f"The trail is broken at event {seq}: {problem}.")
        self.seq = seq


class Verified(NamedTuple):
    events: int
    erased: int
    last: Link


def verify(
    entries: Iterable[Entry], anchors: Iterable[Link] = (), *, partial: bool = False
) -> Verified:
    """Raise `Broken` unless `entries` are a whole chain that passes through every anchor.

    With `partial`, events may be missing, as they are from a filtered export.
    """
    expected: defaultdict[int, set[bytes]] = defaultdict(set)
    for anchor in anchors:
        if anchor != chain.START:
            expected[anchor.seq].add(anchor.hash)
    unexplained: dict[str, int] = {}
    last, events, erased = chain.START, 0, 0
    for entry in entries:
        check_event(entry, last, partial=partial)
        check_anchor(entry, expected.pop(entry.seq, set()))
        if entry.header.action == chain.ERASURE:
            unexplained.pop(entry.header.subject, None)
        if entry.detail is None:
            erased += 1
            unexplained[chain.subject_of(entry.seq)] = entry.seq
        last = Link(entry.seq, entry.hash)
        events += 1
    if unexplained and not partial:
        raise Broken(min(unexplained.values()), NOT_ERASED)
    if expected and partial:
        raise Broken(min(expected), "the anchor names it, and it is not in this export")
    if expected:
        raise Broken(last.seq + 1, f"it is missing, and an anchor names event {max(expected)}")
    return Verified(events, erased, last)


def check_event(entry: Entry, last: Link, *, partial: bool = False) -> None:
    _check_place(entry, last, partial)
    _check_content(entry)


def check_anchor(entry: Entry | Link, hashes: set[bytes]) -> None:
    """`hashes` are those that anchors give for the event's number."""
    if hashes - {entry.hash}:
        raise Broken(
            entry.seq, "its hash is not the anchor's, so it or an earlier event was rewritten"
        )


def is_unchanged(entry: Entry) -> bool:
    try:
        _check_content(entry)
    except Broken:
        return False
    return True


def _check_place(entry: Entry, last: Link, partial: bool) -> None:
    if entry.seq <= last.seq:
        raise Broken(entry.seq, f"it is out of order, coming after event {last.seq}")
    if entry.seq == last.seq + 1:
        if entry.previous != last.hash:
            raise Broken(entry.seq, "it does not follow from the event before it")
    elif not partial:
        raise Broken(last.seq + 1, f"it is missing, and event {entry.seq} stands in its place")


def _check_content(entry: Entry) -> None:
    if entry.version != chain.VERSION:
        raise Broken(entry.seq, f"its format version is {entry.version}, not {chain.VERSION}")
    body = chain.body_of(entry.header, entry.digest)
    if chain.extend(Link(entry.seq - 1, entry.previous), body).hash != entry.hash:
        raise Broken(entry.seq, "it does not match its hash, so it was changed or moved")
    if entry.detail is None and entry.salt is None:
        return
    # With a salt of any length, the start of a detail could be hidden inside it.
    if (
        entry.detail is None
        or entry.salt is None
        or len(entry.salt) != chain.SALT_BYTES
        or chain.digest_of(entry.salt, entry.detail) != entry.digest
    ):
        raise Broken(entry.seq, "its detail does not match its digest, so it was changed")
