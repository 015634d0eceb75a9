"""The agents and tools that the hub knows of, against which a rule's names are checked.

They are loaded in a layer above this one, so an app lists its own in its `inventory` module.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from django.utils.module_loading import autodiscover_modules


@dataclass(frozen=True)
class KnownTool:
    name: str
    arguments: tuple[str, ...] | None  # None if it takes any
    risk: str
    read_only: bool
    asks: bool


@dataclass
class Inventory:
    agents: dict[str, list[KnownTool]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)  # why an agent may be missing


Source = Callable[[Inventory], None]
_sources: list[Source] = []


def source(add: Source) -> Source:
    _sources.append(add)
    return add


def take() -> Inventory:
    autodiscover_modules("inventory")
    inventory = Inventory()
    for add in _sources:
        add(inventory)
    return inventory
