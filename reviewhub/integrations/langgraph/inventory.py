"""Tells the rules which tools each hosted graph can call."""

from dataclasses import replace

from reviewhub.approvals.known_tools import source
from reviewhub.runner.catalog import catalog
from reviewhub.runner.inventory import _known
from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.runtime.gate.rules.inventory import Inventory
from reviewhub.runtime.storage.notes import Notes


@source
def add_graphs(inventory: Inventory) -> None:
    for name, offered in catalog().agents.items():
        if offered.engine == "langgraph":
            from reviewhub.integrations.langgraph import calls, graphs

            reviewed = graphs.reviewed_in(offered.target)
            known = inventory.agents[name] = []
            try:
                for tool in graphs.tools_in(offered.target).values():
                    declared = _known(calls.declare(tool.name, tool, Notes()))
                    known.append(replace(declared, asks=tool.name in reviewed))
            except DefinitionError as error:
                inventory.problems.append(f"{offered.file}: {error}")
