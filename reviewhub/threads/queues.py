"""Which queue a ready thread waits in. A runner chooses among queues, and takes from the front."""

from functools import lru_cache
from typing import NamedTuple, Self

from reviewhub.runtime.basics import codec
from reviewhub.threads.models import Thread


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


@lru_cache(maxsize=1024)
def agent_key(engine: str, name: str, source: str = "") -> str:
    """Stands for the agent, toolbox or hosted graph that a runner needs for a thread.

    It is a digest, because it goes into the name of a Procrastinate queue, which has 40 bytes.
    """
    return codec.digest(engine, source or name).hex()[:12]
