"""What the rollups say about some teams over the last so many days."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property

from django.db.models import Q, QuerySet
from django.utils import timezone

from reviewhub.insights import waits
from reviewhub.insights.models import Rollup
from reviewhub.insights.tally import AUTOMATIC, SEPARATOR

# With fewer decisions than this, a warning would not mean much.
ENOUGH = 20
STAMP_ALLOWED_SHARE = 0.95
STAMP_QUICK_SHARE = 0.5


@dataclass
class Period:
    """Sums of `Counts.series`."""

    counts: Counter[str] = field(default_factory=Counter)

    @cached_property
    def _histogram(self) -> dict[int, int]:
        return {int(key): count for key, count in self.counts.items() if key.isdigit()}

    def waited(self, share: float) -> float | None:
        return waits.percentile(self._histogram, share)

    @property
    def automatic(self) -> int:
        return sum(self.counts[kind] for kind in AUTOMATIC)

    @property
    def gated(self) -> int:
        """Every verdict but those of tools that do not ask."""
        return self.counts["person"] + self.automatic


@dataclass
class Report:
    days: dict[date, Period]
    total: Period
    # Sums of `Counts.breakdown`, by name and then by measure.
    tools: dict[str, Counter[str]]
    agents: dict[str, Counter[str]]
    reviewers: dict[str, Counter[str]]

    @property
    def rubber_stampers(self) -> list[str]:
        """Reviewers who allow nearly everything, and mostly too fast to have read it."""
        return [
            name
            for name, counts in sorted(self.reviewers.items())
            if counts["judged"] >= ENOUGH
            and counts["waved"] >= STAMP_ALLOWED_SHARE * counts["judged"]
            and counts["quick"] >= STAMP_QUICK_SHARE * counts["judged"]
        ]


def report(teams: Collection[str], days: int) -> Report:
    """The last `days` days in the current time zone, today included."""
    first = timezone.localdate() - timedelta(days - 1)
    since = timezone.make_aware(datetime.combine(first, time())).astimezone(UTC).replace(minute=0)
    rollups = Rollup.objects.filter(team__in=teams)
    daily = _daily(rollups, first, days)
    total = Period()
    for period in daily.values():
        total.counts.update(period.counts)

    whole_days = (since + timedelta(hours=23)).replace(hour=0)
    covering = Q(hours=1, start__gte=since, start__lt=whole_days) | Q(
        hours=24, start__gte=whole_days
    )
    counts: Counter[str] = Counter()
    for breakdown in rollups.filter(covering).values_list("breakdown", flat=True):
        counts.update(breakdown)
    return Report(daily, total, *_break_down(counts))


def _daily(rollups: QuerySet[Rollup], first: date, days: int) -> dict[date, Period]:
    """Take each UTC day, then move the hours of it that fall on another day for the reader."""
    zone = timezone.get_current_timezone()
    day_before = datetime.combine(first - timedelta(1), time(), UTC)
    moved_hours = {}
    for start in (day_before + timedelta(hours=hour) for hour in range(24 * (days + 2))):
        # Where midnight falls on a half hour, the hour that holds it counts towards the new day.
        if (day := (start + timedelta(minutes=59)).astimezone(zone).date()) != start.date():
            moved_hours[start] = day
    sums: defaultdict[date, Counter[str]] = defaultdict(Counter)
    wanted = rollups.filter(Q(hours=24, start__gte=day_before) | Q(hours=1, start__in=moved_hours))
    for hours, start, series in wanted.values_list("hours", "start", "series"):
        if hours == 1:
            sums[start.date()].subtract(series)
        sums[moved_hours[start] if hours == 1 else start.date()].update(series)
    return {day: Period(+sums[day]) for day in (first + timedelta(n) for n in range(days))}


_Table = dict[str, Counter[str]]


def _break_down(counts: Counter[str]) -> tuple[_Table, _Table, _Table]:
    tools: _Table = defaultdict(Counter)
    agents: _Table = defaultdict(Counter)
    reviewers: _Table = defaultdict(Counter)
    for key, count in counts.items():
        *names, measure = key.split(SEPARATOR)
        if len(names) == 1:
            reviewers[names[0]][measure] += count
            continue
        agent, tool = names
        agents[agent][measure] += count
        if tool:
            tools[tool][measure] += count
    return dict(tools), dict(agents), dict(reviewers)
