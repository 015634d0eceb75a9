"""Tells the rules which tools each agent in the folder can call."""

from reviewhub.approvals.known_tools import source
from reviewhub.runner.catalog import catalog
from reviewhub.runner.reachable import tools_of
from reviewhub.runtime.definitions.tools import Tool
from reviewhub.runtime.gate.rules.inventory import Inventory, KnownTool


@source
def add_agents(inventory: Inventory) -> None:
    found = catalog()
    inventory.problems += map(str, found.errors)
    for name, offered in found.by_any_name().items():
        inventory.agents[name] = [as_known(tool) for tool in tools_of(offered)]
    for name, offered in found.toolboxes.items():  # to a rule, a toolbox is an agent
        inventory.agents.setdefault(name, []).extend(map(as_known, tools_of(offered)))


def as_known(tool: Tool) -> KnownTool:
    declared, names = tool._declared, tuple(tool._parameters.names)
    closed = names or tool._parameters.schema.get("additionalProperties") is False
    arguments = names if closed else None
    return KnownTool(
        tool.name,
        arguments,
        declared.risk,
        declared.read_only,
        declared.ask,
        declared.roles,
        tool._place,
    )
