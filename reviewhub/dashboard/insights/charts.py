"""Chart geometry for templates/insights. Positions are percentages, so text is not scaled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import count, pairwise
from typing import NamedTuple

from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from reviewhub.dashboard.display.times import duration

_TIME_STEPS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 4 * 3600, 12 * 3600)
_DAY = 86400
_GRID_LINES = 4


class Series(NamedTuple):
    label: str
    colour: str
    values: Sequence[float | None]


@dataclass(frozen=True)
class Chart:
    """`rows` holds the same figures as `marks`, for a table."""

    series: Sequence[Series]
    marks: SafeString
    levels: list[tuple[str, str]]
    dates: list[tuple[str, str]]
    rows: list[tuple[str, list[str]]]


def compact(number: float) -> str:
    for size, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{suffix}"
    return f"{number:.0f}"


def wait(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    seconds = round(seconds) if seconds < 120 else round(seconds / 10) * 10
    minutes, rest = divmod(seconds, 60)
    # Whole minutes would be too coarse to tell a median from a 95th percentile.
    if 0 < minutes < 10 and rest:
        return f"{minutes}m {rest}s"
    return duration(seconds).removesuffix(" 0m").removesuffix(" 0h")


def stacked_bars(days: Sequence[date], series: Sequence[Series]) -> Chart:
    stacks = [[each.values[index] or 0 for each in series] for index in range(len(days))]
    peak = max(map(sum, stacks))
    step = next(s for power in count() for s in _steps(power) if s * _GRID_LINES >= peak)
    top, slot = step * _GRID_LINES, 100 / len(days)
    bars = []
    for index, (day, stack) in enumerate(zip(days, stacks, strict=True)):
        floor = 100.0
        for each, value in zip(series, stack, strict=True):
            if value:
                height = 100 * value / top
                floor -= height
                box = _percents((index + 0.14) * slot, floor, 0.72 * slot, height)
                bars.append((each.colour, *box, f"{_day(day)}, {each.label}: {value:,}"))
    marks = format_html_join(
        "", '<rect class="{}" x="{}" y="{}" width="{}" height="{}"><title>{}</title></rect>', bars
    )
    return _chart(days, series, marks, step, compact, lambda value: f"{value:,}")


def time_lines(days: Sequence[date], series: Sequence[Series]) -> Chart:
    """Durations. A day without a value leaves a gap."""
    peak = max(value or 0 for each in series for value in each.values)
    step = next((s for s in _TIME_STEPS if s * _GRID_LINES >= peak), None) or _DAY * (
        int(peak // (_DAY * _GRID_LINES)) + 1
    )
    lines, dots = [], []
    for each in series:
        points = [
            None
            if value is None
            else _percents(100 * (index + 0.5) / len(days), 100 - 100 * value / step / _GRID_LINES)
            for index, value in enumerate(each.values)
        ]
        lines += [(each.colour, *a, *b) for a, b in pairwise(points) if a and b]
        dots += [
            (each.colour, *point, f"{_day(day)}, {each.label}: {wait(value)}")
            for day, point, value in zip(days, points, each.values, strict=True)
            if point
        ]
    marks = format_html_join(
        "", '<line class="{}" x1="{}" y1="{}" x2="{}" y2="{}"/>', lines
    ) + format_html_join(
        "", '<circle class="{}" cx="{}" cy="{}" r="2.5"><title>{}</title></circle>', dots
    )
    return _chart(days, series, SafeString(marks), step, wait, wait)


def shares(parts: Sequence[tuple[str, int]], whole: int) -> SafeString:
    """The pieces of one horizontal bar: a colour and an amount each."""
    pieces, left = [], 0
    for colour, amount in parts:
        if amount:
            pieces.append((colour, *_percents(100 * left / whole, 100 * amount / whole)))
            left += amount
    return format_html_join("", '<rect class="{}" x="{}" width="{}" height="100%"/>', pieces)


def _steps(power: int) -> tuple[int, ...]:
    return 10**power, 2 * 10**power, 3 * 10**power, 5 * 10**power


def _percent(value: float) -> str:
    return f"{value:.2f}%"


def _percents(*values: float) -> list[str]:
    return [_percent(value) for value in values]


def _day(day: date) -> str:
    return f"{day.day} {day:%b}"


def _chart(
    days: Sequence[date],
    series: Sequence[Series],
    marks: SafeString,
    step: int,
    axis: Callable[[float], str],
    exact: Callable[[float], str],
) -> Chart:
    levels = [
        (_percent(100 - 100 * line / _GRID_LINES), axis(step * line))
        for line in range(_GRID_LINES + 1)
    ]
    labelled = range(len(days) - 1, -1, -(len(days) // 4 + 1))
    dates = [(_percent(100 * (i + 0.5) / len(days)), _day(days[i])) for i in labelled]
    rows = [
        (_day(day), ["–" if (v := each.values[index]) is None else exact(v) for each in series])
        for index, day in enumerate(days)
    ]
    return Chart(series, marks, levels, dates, rows)
