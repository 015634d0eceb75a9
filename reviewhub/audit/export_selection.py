"""Which events an export holds."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice

from reviewhub.audit import query, seals, search, stored
from reviewhub.audit.chain import Entry, Link
from reviewhub.audit.models import AuditEvent


def entries(filters: query.Filters, teams: Collection[str] | None, head: Link) -> Iterator[Entry]:
    """The matching events up to `head`, which is taken before the export itself is recorded."""
    teams = query.teams_within(filters.team, teams)
    by_team_and_time = replace(filters, team="", since=None, until=None) == query.Filters()
    if by_team_and_time and teams is not None:
        return seals.sealed(teams, filters.since, filters.until, head)
    if filters == query.Filters():
        return stored.whole_trail(head.seq)
    events = query.select(filters, teams).filter(seq__lte=head.seq)
    if search.is_blank(filters.search):
        return stored.entries(events)
    read = search.matches(events, filters.search, None, newest_first=False)
    return _read_again(event for event, matches in read if matches)


def _read_again(events: Iterator[AuditEvent]) -> Iterator[Entry]:
    """An export also needs the hash before each event."""
    while numbers := [event.seq for event in islice(events, stored.BATCH)]:
        yield from stored.entries_of(numbers)
