"""A report, arranged into the figures, charts and tables of the page."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from django.utils.safestring import SafeString

from reviewhub.dashboard.insights import charts
from reviewhub.dashboard.insights.charts import Series
from reviewhub.insights.report import Report
from reviewhub.insights.tally import MICRODOLLARS, PRICED
from reviewhub.runtime.basics.usage import money

TABLE_ROWS = 25

# A measure of the tally, its label, and a colour of static/css/insights.css.
_Legend = tuple[tuple[str, str, str], ...]
_AUTHORS: _Legend = (
    ("person", "A person", "indigo"),
    ("grant", "A session grant", "teal"),
    ("rule", "A rule", "green"),
    ("hook", "A hook", "red"),
    ("clock", "The clock", "amber"),
    ("system", "The hub", "slate"),
)
_OUTCOMES: _Legend = (
    ("allowed", "Allowed", "green"),
    ("denied", "Denied", "red"),
    ("answered", "Answered", "indigo"),
    ("expired", "Expired", "amber"),
)
_TOKENS: _Legend = (
    ("uncached", "Uncached input", "indigo"),
    ("output", "Output", "teal"),
    ("cache_write", "Cache write", "amber"),
    ("cache_read", "Cache read", "grey"),
)


@dataclass(frozen=True)
class Row:
    name: str
    figures: list[str]
    bar: SafeString


@dataclass(frozen=True)
class Table:
    legend: _Legend
    rows: list[Row]
    left_out: int
    has_cost: bool


def of(report: Report) -> dict[str, Any]:
    total, days, periods = report.total, list(report.days), list(report.days.values())

    def daily(legend: _Legend) -> list[Series]:
        return [
            Series(label, colour, [_count(period.counts, measure) for period in periods])
            for measure, label, colour in legend
        ]

    verdicts = total.gated + total.counts["tool"]
    tokens = _tokens(total.counts)
    volume = [
        *daily((("person", "By a person", "indigo"),)),
        Series("Without a person", "teal", [period.automatic for period in periods]),
        *daily((("tool", "Did not ask", "grey"),)),
    ]
    waiting = [
        Series("Median", "indigo", [period.waited(0.5) for period in periods]),
        Series("95th percentile", "amber", [period.waited(0.95) for period in periods]),
    ]
    authors = [(label, colour, total.counts[kind]) for kind, label, colour in _AUTHORS]
    return {
        "empty": not (verdicts or tokens or total.counts["raised"]),
        "figures": [
            ("Requests raised", f"{total.counts['raised']:,}"),
            ("Median wait", charts.wait(total.waited(0.5))),
            ("95th percentile wait", charts.wait(total.waited(0.95))),
            ("Settled without a person", percent(total.automatic, total.gated)),
            ("Tokens used", charts.compact(tokens)),
            ("Cost", _cost(total.counts)),
        ],
        "volume": charts.stacked_bars(days, volume),
        "waiting": charts.time_lines(days, waiting),
        "unpriced": percent(tokens - total.counts[PRICED], tokens)
        if tokens > total.counts[PRICED]
        else "",
        "tokens": charts.stacked_bars(days, daily(_TOKENS)),
        "authors": [
            Row(
                label,
                [f"{n:,}", percent(n, total.gated)],
                charts.shares([(colour, n)], total.gated),
            )
            for label, colour, n in authors
            if n
        ],
        "tools": _table(report.tools, _OUTCOMES),
        "agents": _table(report.agents, _OUTCOMES),
        "reviewers": _table(report.reviewers, _OUTCOMES[:3]),
        "agent_tokens": _table(report.agents, _TOKENS),
    }


def _count(counts: Counter[str], measure: str) -> int:
    if measure == "uncached":  # so that a stacked bar holds each token once
        return max(counts["input"] - counts["cache_read"] - counts["cache_write"], 0)
    return counts[measure]


def _tokens(counts: Counter[str]) -> int:
    return counts["input"] + counts["output"]  # input includes the cached tokens


def _cost(counts: Counter[str]) -> str:
    if not counts[PRICED]:
        return "–"
    amount = money(counts[MICRODOLLARS] / 1e6)
    return amount if counts[PRICED] >= _tokens(counts) else f"≥ {amount}"


def percent(part: int, whole: int) -> str:
    if not whole:
        return "–"
    # Rounding must not turn "nearly all" into "all", or "a few" into "none".
    if 0 < 100 * part < whole:
        return "<1%"
    return ">99%" if 99 * whole < 100 * part < 100 * whole else f"{part / whole:.0%}"


def _table(counts: dict[str, Counter[str]], legend: _Legend) -> Table:
    amounts = {name: [_count(each, m) for m, _, _ in legend] for name, each in counts.items()}
    names = sorted((n for n in amounts if any(amounts[n])), key=lambda n: (-sum(amounts[n]), n))
    colours = [colour for _, _, colour in legend]
    spell = charts.compact if legend is _TOKENS else "{:,}".format
    rows = [
        Row(
            name,
            [*map(spell, amounts[name]), *([_cost(counts[name])] if legend is _TOKENS else ())],
            charts.shares(list(zip(colours, amounts[name], strict=True)), sum(amounts[names[0]])),
        )
        for name in names[:TABLE_ROWS]
    ]
    return Table(legend, rows, len(names) - len(rows), legend is _TOKENS)
