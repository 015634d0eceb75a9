"""Which change to a service's config a request asks for, as far as keywords can tell."""

import re
from typing import Any

from reviewhub.demo.scripts.reading import NUMBER, Reading, number

_FILLER = (
    "please can could would you i want need it its the a of for on in to at now new next service "
    "config s set change update push make"
)
_UP, _DOWN = "raise increase bump double up", "lower reduce decrease halve down"


class Unclear(Exception):
    """Its message says what the script could not tell."""


def change_in(request: str, service: str, config: dict[str, Any]) -> tuple[str, Any, str]:
    """The key, its new value, and what had to be assumed."""
    text = Reading(request)
    text.take_words(re.escape(service))
    versions = text.take(r"(?<![\w.])v?(\d+\.\d+(?:\.\d+)?)(?!\.?\w)")
    releases = text.take_words("deploy release version")
    levels = text.take_words("debug info warning error")
    text.take_words("log_level logging log level" if levels else "log_level")
    keys = [key for key in config if type(config[key]) is int and text.take_words(_names(key))]
    if text.take_words("scale instances?") and not keys:
        keys = ["replicas"]
    # A number is taken in its key's own unit. Any other unit stays unread.
    for key in keys:
        text.take(rf"(?<![a-z]){re.escape(key.rpartition('_')[2])}\b")
    if unsure := re.search(rf"\b(?:up|down) ({NUMBER})", text.rest):
        raise Unclear(f"I cannot tell whether {unsure[1]} is the new value or the change")
    steps = text.take(rf"\bby ({NUMBER})")
    text.take(rf"\bfrom {NUMBER}(?= to )")
    numbers = text.take(rf"(?<![-+]){NUMBER}")
    up, down = text.take_words(_UP), text.take_words(_DOWN)
    text.take_words(_FILLER + (" roll back out" if versions else ""))
    if text.unread:
        raise Unclear(f"I cannot understand “{text.unread}”")
    if len([*keys, *levels, *(versions or releases[:1]), *(steps + numbers)[1:]]) > 1:
        raise Unclear("I cannot make more than one change, or read anything but a whole number")
    if keys:
        return keys[0], *_count(config.get(keys[0], 1), numbers, steps, up, down)
    if levels and not (numbers or steps):
        return "log_level", levels[0], ""
    if versions and not (numbers or steps):
        return "version", versions[0][1], ""
    patch = re.fullmatch(r"(.*\.)(\d+)", str(config.get("version")))
    if releases and patch and not (numbers or steps or down):
        return (
            "version",
            f"{patch[1]}{int(patch[2]) + 1}",
            "You named no version, so I took the next.",
        )
    raise Unclear(f"I cannot tell what to set. {service} has: {', '.join(config)}")


def _names(key: str) -> str:
    """`pool_size` may also be written "pool"."""
    return f"{re.escape(key)} {re.escape(key.split('_')[0].rstrip('s'))}s?"


def _count(
    now: int,
    numbers: list[re.Match[str]],
    steps: list[re.Match[str]],
    up: list[str],
    down: list[str],
) -> tuple[int, str]:
    if numbers:
        wanted = number(numbers[0][0])
        if (up and wanted < now) or (down and wanted > now):
            raise Unclear(f"I cannot go {'up' if up else 'down'} from {now} to {wanted}")
        return wanted, ""
    if bool(up) == bool(down):
        raise Unclear("I cannot tell the new value")
    if steps:
        return now + number(steps[0][1]) * (1 if up else -1), ""
    how = "doubled" if up else "halved"
    return now * 2 if up else max(now // 2, 1), f"You named no number, so I {how} it."
