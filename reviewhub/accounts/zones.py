"""Time zones by name, for names that come from a form or a cookie."""

from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django.core.exceptions import ValidationError


@cache
def zone_names() -> frozenset[str]:
    return frozenset(available_timezones() - {"localtime", "Factory"})


def zone(name: str) -> ZoneInfo | None:
    # ZoneInfo treats its argument as a path, so only known names reach it.
    return ZoneInfo(name) if name in zone_names() else None


def validate_zone(name: str) -> None:
    if zone(name) is None:
        raise ValidationError(f"There is no time zone called {name!r}. Try one like Europe/Paris.")
