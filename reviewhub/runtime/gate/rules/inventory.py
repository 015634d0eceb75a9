"""The agents, tools and people against which the names in a rule are checked."""

from dataclasses import dataclass, field

from reviewhub.runtime.gate.paths import Place


@dataclass(frozen=True)
class KnownTool:
    name: str
    arguments: tuple[str, ...] | None  # None if it takes any
    risk: str
    read_only: bool
    asks: bool
    # Its command, path and URL arguments, each with its role, as in ("path", "reads").
    roles: tuple[tuple[str, str], ...] = ()
    place: Place | None = None  # where its paths start from, if it has a folder of its own


@dataclass
class Inventory:
    agents: dict[str, list[KnownTool]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)  # why an agent may be missing
    # These are None where there is no hub, and then any name will do.
    assignable: dict[str, set[str]] | None = None  # each team's active people and its groups
    accounts: set[str] | None = None  # every username, of programs too

    def assignable_in(self, team: str) -> set[str] | None:
        """With no team, in any."""
        if self.assignable is None:
            return None
        return self.assignable.get(team, set()) if team else set().union(*self.assignable.values())
