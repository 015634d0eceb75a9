"""Moments and durations. static/js/times.js keeps them current, in the same words."""

from datetime import datetime, timedelta

from django.utils import timezone
from django.utils.dateformat import format as format_date
from django.utils.html import format_html
from django.utils.safestring import SafeString


def duration(length: float | timedelta | None) -> str:
    if length is None:
        return ""
    seconds = max(0, int(length.total_seconds() if isinstance(length, timedelta) else length))
    minutes, hours, days = seconds // 60, seconds // 3600, seconds // 86400
    if days:
        return f"{days}d {hours % 24}h"
    if hours:
        return f"{hours}h {minutes % 60}m"
    return f"{minutes}m" if minutes else f"{seconds}s"


def when(moment: datetime | None) -> str:
    if moment is None:
        return ""
    local = timezone.localtime(moment)
    layout = "j M, H:i" if local.year == timezone.localtime().year else "j M Y, H:i"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        moment.isoformat(),
        format_date(local, "j F Y, H:i:s T"),
        format_date(local, layout),
    )


def since(moment: datetime) -> SafeString:
    return _ticking("since", moment, timezone.now() - moment)


def until(moment: datetime) -> SafeString:
    return _ticking("until", moment, moment - timezone.now())


def _ticking(direction: str, moment: datetime, length: timedelta) -> SafeString:
    return format_html(
        '<time datetime="{}" data-tick="{}">{}</time>',
        moment.isoformat(),
        direction,
        duration(length),
    )
