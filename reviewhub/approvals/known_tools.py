"""The agents, tools and people that the hub knows of, for checking a rule's names.

Some are loaded in a layer above this one, so an app lists its own in its `inventory` module.
"""

from collections.abc import Callable

from django.utils.module_loading import autodiscover_modules

from reviewhub.runtime.gate.rules.inventory import Inventory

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
