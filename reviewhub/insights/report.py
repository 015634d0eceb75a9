"""What the rollups say about some teams over the last so many days."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property

from django.db.models import Q
from django.utils import timezone

from reviewhub.insights import waits
from reviewhub.insights.models import Rollup
from reviewhub.insights.tally import AUTOMATIC, SEPARATOR

# With fewer decisions than this, neither a warning nor a suggestion would mean much.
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


@dataclass(frozen=True)
class Suggestion:
    team: str
    agent: str
    tool: str
    allowed: int
    high_risk: bool


@dataclass
class Report:
    days: dict[date, Period]
    total: Period
    # Sums of `Counts.breakdown`, by name and then by measure.
    tools: dict[str, Counter[str]]
    agents: dict[str, Counter[str]]
    reviewers: dict[str, Counter[str]]
    suggestions: list[Suggestion]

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
    zone = timezone.get_current_timezone()
    first = timezone.localdate() - timedelta(days - 1)
    since = datetime.combine(first, time(), zone).astimezone(UTC)
    # Where midnight falls on a half hour, the hour that holds it counts towards the new day.
    since, lean = since.replace(minute=0), timedelta(minutes=59)
    rollups = Rollup.objects.filter(team__in=teams)

    daily = {first + timedelta(offset): Period() for offset in range(days)}
    for start, series in rollups.filter(hours=1, start__gte=since).values_list("start", "series"):
        if period := daily.get((start + lean).astimezone(zone).date()):
            period.counts.update(series)
    total = Period()
    for period in daily.values():
        total.counts.update(period.counts)

    whole_days = (since + timedelta(hours=23)).replace(hour=0)
    covering = Q(hours=1, start__gte=since, start__lt=whole_days) | Q(
        hours=24, start__gte=whole_days
    )
    by_team: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for team, breakdown in rollups.filter(covering).values_list("team", "breakdown"):
        by_team[team].update(breakdown)
    return Report(daily, total, *_break_down(by_team))


_Table = dict[str, Counter[str]]


def _break_down(
    by_team: dict[str, Counter[str]],
) -> tuple[_Table, _Table, _Table, list[Suggestion]]:
    tools: _Table = defaultdict(Counter)
    agents: _Table = defaultdict(Counter)
    reviewers: _Table = defaultdict(Counter)
    uses: defaultdict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for team, counts in by_team.items():
        for key, count in counts.items():
            *names, measure = key.split(SEPARATOR)
            if len(names) == 1:
                reviewers[names[0]][measure] += count
                continue
            agent, tool = names
            agents[agent][measure] += count
            if tool:
                tools[tool][measure] += count
                uses[team, agent, tool][measure] += count
    suggestions = [
        Suggestion(*use, counts["waved"], counts["high_risk"] > 0)
        for use, counts in uses.items()
        if counts["waved"] >= ENOUGH and not counts["held"]
    ]
    suggestions.sort(key=lambda each: (-each.allowed, each.team, each.agent, each.tool))
    return dict(tools), dict(agents), dict(reviewers), suggestions
