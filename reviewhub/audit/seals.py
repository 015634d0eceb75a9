"""A team's export leaves out the other teams' events, so its chain has gaps.

Nothing can be proved about an event in a gap without showing it. So the hub verifies the whole
chain as it writes the export, and signs a seal that says which events are the team's.
"""

import hashlib
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from django.db.models import Max, Min
from django.utils import timezone

from reviewhub.audit import chain, integrity, query, signing, stored
from reviewhub.audit.chain import Entry, Header, Link
from reviewhub.audit.verify import Broken, Verified, check_anchor, check_event, verify
from reviewhub.refusals import Invalid

KIND = "export"


class _Contents:
    """A digest of which events a file holds, and of which of them are erased."""

    def __init__(self) -> None:
        self.events, self.erased, self._digest = 0, 0, hashlib.sha256()

    def add(self, entry: Entry) -> None:
        self.events += 1
        self.erased += entry.detail is None
        self._digest.update(entry.hash + bytes([entry.detail is None]))

    @property
    def facts(self) -> dict[str, int | str]:
        return {"events": self.events, "digest": self._digest.hexdigest()}


def sealed(
    teams: Collection[str], since: datetime | None, until: datetime | None, head: Link
) -> Iterator[Entry]:
    """These teams' events up to `head`, with the seal on the last one."""
    start, end = (chain.timestamp(at) if at else None for at in (since, until))

    def is_wanted(header: Header) -> bool:
        in_time = (start is None or header.at >= start) and (end is None or header.at < end)
        return in_time and header.team in teams

    made_at = chain.timestamp(timezone.now())  # the export has nothing that comes later
    first, last = _stretch_to_verify(since, until, head)
    check, contents = stored.Check(stored.link_at(first - 1)), _Contents()
    broken_at = integrity.state().broken_at
    # Each entry is yielded one step late, because the last one must carry the seal.
    latest = None
    for entry in stored.entries_between(first, last):
        try:
            check.take(entry)
        except Broken as broken:  # the export goes on, since it may be wanted as evidence
            broken_at = broken_at or broken.seq
        if is_wanted(entry.header):
            if latest:
                yield latest
            latest = entry._replace(seal="")
            contents.add(entry)
    if check.last.seq < last or (last == head.seq and check.last != head):
        broken_at = broken_at or min(check.last.seq + 1, last)
    if latest:
        scope = {"teams": sorted(teams), "since": start, "until": end, "broken_at": broken_at}
        yield latest._replace(seal=signing.sign(KIND, head, at=made_at, **scope, **contents.facts))


def _stretch_to_verify(
    since: datetime | None, until: datetime | None, head: Link
) -> tuple[int, int]:
    """The hub's events of those days, and one more on each side: the edge may have been deleted."""
    if not (since or until):
        return 1, head.seq
    events = query.select(query.Filters(since=since, until=until), None)
    ends = events.aggregate(first=Min("seq", default=0), last=Max("seq", default=0))
    return max(1, ends["first"] - 1), min(ends["last"] + 1, head.seq)


class VerifiedFile(NamedTuple):
    result: Verified
    seal: signing.Signed | None
    anchors: list[Link]  # those that could be checked


def verify_file(entries: Iterable[Entry], anchors: list[Link], public_key: str) -> VerifiedFile:
    """Raise `Broken` unless they are a whole chain, or exactly the events that their seal is for.

    Which of the two they should be shows only at the last event, so both are checked at once.
    """
    with_gaps = _WithGaps(anchors)
    passing = map(with_gaps.take, entries)
    try:
        whole = verify(passing, anchors)
    except Broken as broken:
        deque(passing, maxlen=0)
        if not with_gaps.seal:
            raise with_gaps.explain(broken) from None
    if with_gaps.seal:
        return with_gaps.check_seal(public_key)
    return VerifiedFile(whole, None, anchors)


class _WithGaps:
    def __init__(self, anchors: list[Link]) -> None:
        self.seal = ""
        self._anchors: dict[int, set[bytes]] = {}
        for anchor in anchors:
            self._anchors.setdefault(anchor.seq, set()).add(anchor.hash)
        self._contents, self._last, self._met = _Contents(), chain.START, list[Link]()
        self._broken: Broken | None = None

    def take(self, entry: Entry) -> Entry:
        try:
            check_event(entry, self._last, partial=True)
            self._meet(Link(entry.seq, entry.hash))
        except Broken as broken:
            self._broken = self._broken or broken
        self._contents.add(entry)
        self._last, self.seal = Link(entry.seq, entry.hash), entry.seal or self.seal
        return entry

    def explain(self, broken: Broken) -> Broken:
        if not self._broken and self._contents.events < self._last.seq:
            broken.args = (
                f"{broken} If this export was filtered, check it with --partial. If it is a "
                "team's, its last row, which holds the seal, is missing.",
            )
        return broken

    def check_seal(self, public_key: str) -> VerifiedFile:
        try:
            seal = signing.read(KIND, self.seal, public_key)
        except ValueError as error:
            raise Invalid(f"The export's seal cannot be trusted: {error}.") from None
        said, contents = seal.statement, self._contents
        if self._broken:
            raise self._broken
        if said.get("broken_at") is not None:
            raise Broken(said["broken_at"], "the hub found it so when it made this export")
        if contents.facts != {name: said.get(name) for name in contents.facts}:
            raise Invalid(
                f"The export is not complete. Its seal is for {said.get('events')} events, and the "
                f"{contents.events} in it are not those: one was left out, put in or erased."
            )
        self._meet(seal.head)
        return VerifiedFile(Verified(contents.events, contents.erased, seal.head), seal, self._met)

    def _meet(self, link: Link) -> None:
        if link.seq in self._anchors:
            check_anchor(link, self._anchors[link.seq])
            self._met.append(link)
