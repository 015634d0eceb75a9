"""Which threads this runner takes, when the runners do not all have the same agent files."""

import time
from collections.abc import Collection, Iterable

from reviewhub.runtime.definitions.loader import Catalog
from reviewhub.threads.queues import agent_key

# Another runner may have a new file that its heartbeat has not listed yet.
_NEW_AGENT_SECONDS = 5.0
# A runner that had the agent a moment ago may only be restarting.
_RESTART_SECONDS = 30.0


def keys_of(catalog: Catalog) -> list[str]:
    """The `agent_key` of everything in the catalog."""
    unlisted = [each for shared in list(catalog.unlisted.values()) for each in shared]
    offered = [*catalog.agents.values(), *catalog.toolboxes.values(), *unlisted]
    # A hosted graph's thread from version 0.1 has only the name.
    keys = {agent_key(o.engine, o.name, source) for o in offered for source in (o.source, "")}
    return sorted(keys)


class Placement:
    """Knows which agents this runner has, and which the others have. The heartbeat updates it."""

    def __init__(self) -> None:
        self._ours: set[str] = set()
        self._has_other_runners = False
        self._leave_to_others_until: dict[str, float] = {}

    def update(self, ours: Iterable[str], of_other_runners: Collection[Iterable[str]]) -> None:
        self._ours, self._has_other_runners = set(ours), bool(of_other_runners)
        now = time.monotonic()
        # Old entries go, so that an agent that comes back is waited for like a new one.
        earlier = self._leave_to_others_until.copy()
        recent = {key: until for key, until in earlier.items() if until > now - _RESTART_SECONDS}
        theirs = {key: now + _RESTART_SECONDS for keys in of_other_runners for key in keys}
        self._leave_to_others_until = recent | theirs

    def is_ours(self, agent: str) -> bool:
        """Also true if no runner has the agent. Its thread then fails, and says what is missing."""
        if agent in self._ours:
            return True
        if self._has_other_runners:
            self._leave_to_others_until.setdefault(agent, time.monotonic() + _NEW_AGENT_SECONDS)
        return time.monotonic() >= self._leave_to_others_until.get(agent, 0)


placement = Placement()
