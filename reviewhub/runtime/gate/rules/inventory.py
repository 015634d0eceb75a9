"""The agents and tools against which the names in a rule are checked."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class KnownTool:
    name: str
    arguments: tuple[str, ...] | None  # None if it takes any
    risk: str
    read_only: bool
    asks: bool
    # Its command, path and URL arguments, each with its role, as in ("path", "reads").
    roles: tuple[tuple[str, str], ...] = ()


@dataclass
class Inventory:
    agents: dict[str, list[KnownTool]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)  # why an agent may be missing
