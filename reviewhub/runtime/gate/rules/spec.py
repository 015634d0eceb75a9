"""A rule as plain data: what forms, files, the trail and the gate all pass around."""

import re
from dataclasses import dataclass, fields
from typing import Any

from reviewhub.refusals import Invalid
from reviewhub.runtime.gate.rules.selectors import may_select, selects

WHOLE_HUB = "*"  # in place of a team's slug, which cannot be this
EFFECTS = ("allow", "ask", "deny")  # a later one overrules an earlier one
ROLES = ("", "lead", "admin")
DURATIONS = ("deadline", "escalate_after")
LONGEST_TIME = 366 * 86400
_UNITS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
_PART = r"(\d{1,9}) *(d(?:ays?)?|h(?:(?:ou)?rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) *"


class BadRule(Invalid):
    """A mistake in one field of a rule."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")
        self.field, self.problem = field, problem


@dataclass(frozen=True)
class Spec:
    name: str = ""
    team: str = ""  # a slug; empty for the whole hub
    effect: str = ""
    agent: str = ""  # names with commas between, in which * is a wildcard; empty for any
    tool: str = ""
    condition: str = ""
    message: str = ""
    approvals: int = 1
    role: str = ""
    needs_reason: bool = False
    deadline: int | None = None  # seconds
    assign: str = ""  # usernames and groups, with commas between; empty for the whole team
    priority: str = ""
    escalate_after: int | None = None  # seconds
    risk: str = ""  # for the card, in place of the call's own
    outside: bool = False  # it names agents or tools that the hub cannot see
    enabled: bool = True

    @property
    def read_as_meant(self) -> bool:
        """Whether `Edit|Write` or `bash` is taken for what it seems to mean.

        A guess must never widen an allow rule. And without `outside`, the names have been checked.
        """
        return self.outside and self.effect != "allow"

    def covers(self, agent: str, tool: str) -> bool:
        if self.read_as_meant:
            return may_select(self.tool, tool) and may_select(self.agent, agent)
        return selects(self.agent, agent) and selects(self.tool, tool)

    def covers_agent(self, agent: str) -> bool:
        return (may_select if self.read_as_meant else selects)(self.agent, agent)

    def as_written(self) -> dict[str, Any]:
        """The rule as a YAML file holds it, without the fields that are at their default."""
        values = vars(self) | {n: (s := getattr(self, n)) and write_duration(s) for n in DURATIONS}
        return {f.name: values[f.name] for f in fields(self) if values[f.name] != f.default}


def read_duration(text: str, field: str = "deadline") -> int:
    if not re.fullmatch(f"(?:{_PART})+", text, re.IGNORECASE):
        raise BadRule(field, f"{text[:40]!r} is not a time such as 90s, 15m, 1h30m or 2d.")
    seconds = {unit[0]: size for unit, size in _UNITS.items()}
    return sum(int(count) * seconds[unit[0]] for count, unit in re.findall(_PART, text.lower()))


def write_duration(seconds: int) -> str:
    text = ""
    for unit, size in _UNITS.items():
        count, seconds = divmod(seconds, size)
        text += f"{count}{unit[0]}" if count else ""
    return text
