"""Tells the rules which tools each hosted graph can call."""

from dataclasses import replace

from reviewhub.approvals.known_tools import source
from reviewhub.integrations.langgraph.finding import ENGINE
from reviewhub.runner.catalog import catalog
from reviewhub.runner.inventory import as_known
from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.runtime.gate.rules.inventory import Inventory
from reviewhub.runtime.storage.notes import Notes


@source
def add_graphs(inventory: Inventory) -> None:
    for name, offered in catalog().by_any_name().items():
        if offered.engine == ENGINE:
            from reviewhub.integrations.langgraph import calls, factories, graphs

            if (graph := factories.sample_of(offered.target)) is None:
                continue
            reviewed = graphs.reviewed_in(graph)
            known = inventory.agents[name] = []
            try:
                for tool in graphs.tools_in(graph).values():
                    declared = as_known(calls.declare(tool.name, tool, Notes()))
                    known.append(replace(declared, asks=tool.name in reviewed))
            except DefinitionError as error:
                inventory.problems.append(f"{offered.file}: {error}")
