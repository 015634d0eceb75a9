"""Who or what is behind an outcome."""

from dataclasses import dataclass
from typing import Literal

ActorKind = Literal["person", "program", "grant", "rule", "hook", "clock", "tool", "system"]


@dataclass(frozen=True)
class Actor:
    """`id` is stable within a kind; `name` is what it was called at the time.

    The kind `tool` is a tool's own declaration that it need not ask.
    """

    kind: ActorKind
    id: str
    name: str


CLOCK = Actor("clock", "clock", "the clock")
RUNNER = Actor("system", "runner", "the runner")
COMMAND_LINE = Actor("system", "command-line", "the command line")
