"""Adds new events to the rollups. Any process may do so, and each event is counted once."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime

from django.db import transaction
from django.db.models import Q, QuerySet

from reviewhub.audit import trail, verdicts
from reviewhub.audit.models import AuditEvent
from reviewhub.insights.models import CountedTokens, Position, Rollup
from reviewhub.insights.tally import COUNTED, MICRODOLLARS, PRICED, TOKENS, Counts, is_counted
from reviewhub.runtime.gate.cards import ASK_STARTER
from reviewhub.threads.models import Thread

BATCH = 500

# What `is_counted` leaves out, as a query, so that no event's detail has to be loaded.
_FOR_THE_STARTER = Q(detail__startswith=f'{{"kind":"question","source":"{ASK_STARTER}"')

_Period = tuple[str, int, datetime]  # team, hours, start


def catch_up(batches: int = 20) -> int:
    """Count up to so many batches of new events, and return how many events are still to go."""
    head = trail.head().seq
    position = Position.objects.get_or_create(pk=1)[0]
    for _ in range(batches):
        if position.seq >= head or not _count_batch(position):
            break
    return max(0, head - position.seq)


def _count_batch(position: Position) -> bool:
    """Counting happens before the transaction, which on SQLite holds up every other writer."""
    events = trail.follow(position.seq, BATCH)
    if not events:
        return False
    hours: defaultdict[_Period, Counts] = defaultdict(Counts)
    for event in events:
        if is_counted(event):
            hours[_hour(event)].add_event(event, position.last_votes)
    for event, amount in _verdict_changes(events):
        hours[_hour(event)].add_verdict(event, amount)
    counted = _count_tokens(events, hours)
    with transaction.atomic():
        if not Position.objects.filter(pk=1, seq=position.seq).update(
            seq=events[-1].seq, last_votes=position.last_votes
        ):
            position.refresh_from_db()  # another process counted these first
            return True
        _add(hours)
        CountedTokens.objects.bulk_create(
            counted, update_conflicts=True, unique_fields=["thread"], update_fields=["tokens"]
        )
    position.seq = events[-1].seq
    return True


def _verdict_changes(batch: list[AuditEvent]) -> Iterator[tuple[AuditEvent, int]]:
    """1 for each verdict in the batch, and -1 for each earlier one that the batch replaces."""
    before, after = batch[0].seq - 1, batch[-1].seq
    new = AuditEvent.objects.filter(seq__gt=before, seq__lte=after)
    yield from ((event, 1) for event in _verdicts(new, after))
    calls = {event.call for event in batch} - {""}
    earlier = AuditEvent.objects.filter(call__in=calls, seq__lte=before)
    if counted := _verdicts(earlier, before):
        yield from ((event, -1) for event in counted - _verdicts(earlier, after))


def _verdicts(events: QuerySet[AuditEvent], as_of: int) -> set[AuditEvent]:
    found = verdicts.among(events, as_of=as_of).exclude(_FOR_THE_STARTER).defer("detail")
    return {event for event in found if event.action in COUNTED and event.team and event.agent}


def _hour(event: AuditEvent) -> _Period:
    return event.team, 1, event.at.replace(minute=0, second=0, microsecond=0)


def _count_tokens(
    events: list[AuditEvent], hours: defaultdict[_Period, Counts]
) -> list[CountedTokens]:
    """Model calls write no event, so a thread's new tokens go to the hour of its latest one."""
    latest = {event.thread: event for event in events if event.thread and event.team}
    kinds = (*TOKENS, PRICED)
    columns = [f"{kind}_tokens" for kind in kinds]
    threads = list(
        Thread.objects.filter(public_id__in=latest).values_list(
            "pk", "public_id", "agent", "priced_cost", *columns
        )
    )
    before = CountedTokens.objects.in_bulk([thread[0] for thread in threads])
    counted = []
    for pk, public_id, agent, cost, *totals in threads:
        tokens = dict(zip(kinds, totals, strict=True)) | {MICRODOLLARS: round(cost * 1e6)}
        if new := Counter(tokens) - Counter(before[pk].tokens if pk in before else {}):
            hours[_hour(latest[public_id])].add_tokens(agent, new)
            counted.append(CountedTokens(pk=pk, tokens=tokens))
    return counted


def _add(hours: dict[_Period, Counts]) -> None:
    periods: defaultdict[_Period, Counts] = defaultdict(Counts)
    for (team, _, start), counts in hours.items():
        if counts.series or counts.breakdown:
            periods[team, 1, start] = counts
            day = periods[team, 24, start.replace(hour=0)]
            day.series.update(counts.series)
            day.breakdown.update(counts.breakdown)
    for row in Rollup.objects.filter(
        team__in={team for team, _, _ in periods},
        hours__in=(1, 24),
        start__in={start for _, _, start in periods},
    ):
        if stored := periods.get((row.team, row.hours, row.start)):
            stored.series.update(row.series)
            stored.breakdown.update(row.breakdown)
    Rollup.objects.bulk_create(
        [
            Rollup(team=team, hours=span, start=start, series=c.series, breakdown=c.breakdown)
            for (team, span, start), c in periods.items()
        ],
        update_conflicts=True,
        unique_fields=["team", "hours", "start"],
        update_fields=["series", "breakdown"],
    )
