"""Which queue a ready thread waits in. A runner chooses among queues, and takes from the front."""

from typing import NamedTuple, Self

from reviewhub.runtime.basics import codec
from reviewhub.threads.models import Thread

_LONGEST_KEY = 80  # so that it fits in the name of a Procrastinate queue


class Queue(NamedTuple):
    team: int
    agent: str  # an `agent_key`
    decided: bool

    @classmethod
    def of(cls, thread: Thread) -> Self:
        agent = agent_key(thread.engine, thread.agent, thread.agent_source)
        return cls(thread.team_id, agent, thread.decided)


# The fields that `Queue.of` reads, and the id.
QUEUE_FIELDS = ("id", "agent", "agent_source", "engine", "team", "decided")


def agent_key(engine: str, name: str, source: str = "") -> str:
    """Names what a runner needs for a thread: an agent, a toolbox or a hosted graph."""
    key = f"{engine}:{source or name}"
    return key if len(key) <= _LONGEST_KEY else f"{key[:47]}~{codec.digest(key).hex()[:32]}"
