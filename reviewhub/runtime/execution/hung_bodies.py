"""Authors' code that still runs although nothing waits for it. Python cannot end an OS thread.

A body is hung from when it times out, or its thread is cancelled or taken over, until it returns.
Each holds an OS thread and its memory, so a runner counts them and sets a limit.
"""

import time
from concurrent.futures import Future, wait
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from reviewhub.runtime.basics.errors import ToolError

AT_LIMIT = "Too many earlier tools or hooks are still running after a time-out or a cancel."


@dataclass(frozen=True)
class Owner:
    """Whose hung bodies are counted together."""

    team: int
    agent_key: str
    agent_name: str = field(default="", compare=False)


class HungBody(NamedTuple):
    owner: Owner
    description: str
    since: float  # by `time.monotonic`

    @property
    def age(self) -> float:
        return time.monotonic() - self.since


class HungBodies:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._bodies: dict[Future[Any], HungBody] = {}

    def add(self, body: Future[Any], owner: Owner, description: str) -> None:
        self._bodies[body] = HungBody(owner, f"{owner.agent_name}: {description}", time.monotonic())
        body.add_done_callback(self._bodies.pop)

    def all(self) -> list[HungBody]:
        """Oldest first."""
        return list(self._bodies.copy().values())

    @property
    def full(self) -> bool:
        return len(self._bodies) >= self.limit

    def is_at_limit_for(self, owner: Owner) -> bool:
        """Whether this owner must wait for hung bodies to end before it starts more work.

        One agent of a team may use half of the limit and the whole team three quarters, which
        leaves room for the others.
        """
        if 2 * len(self._bodies) < self.limit:
            return False
        of_team = [body.owner for body in self.all() if body.owner.team == owner.team]
        is_over_share = of_team.count(owner) >= self.limit / 2 or len(of_team) >= self.limit * 3 / 4
        return self.full or is_over_share

    def owners_at_limit(self) -> set[Owner]:
        return set(filter(self.is_at_limit_for, {body.owner for body in self.all()}))

    def wait(self, seconds: float) -> bool:
        """Whether all of them ended within that time."""
        return not wait(self._bodies.copy(), seconds).not_done


# Set by a runner's worker. Elsewhere, as in an author's test, nothing is counted.
current_counter: ContextVar[tuple[HungBodies, Owner]] = ContextVar("reviewhub_hung_bodies")


def note_timed_out(body: Future[Any], description: str) -> None:
    if counted := current_counter.get(None):
        bodies, owner = counted
        bodies.add(body, owner, description)


def is_at_limit() -> bool:
    """Whether the running thread may start no body that has a time-out, since that too may hang."""
    if counted := current_counter.get(None):
        bodies, owner = counted
        return bodies.is_at_limit_for(owner)
    return False


def require_room() -> None:
    if is_at_limit():
        raise ToolError(f"It was not started. {AT_LIMIT}")
