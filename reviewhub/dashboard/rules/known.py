"""What the builder offers to pick from: one team's agents, and their tools, arguments and effects.

Of a past call it keeps the names and types of the arguments, and never their values.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from django.db.models.functions import Length

from reviewhub.accounts.models import Team, User
from reviewhub.approvals import known_tools
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.dashboard.rules.comparisons import Argument, Type, type_of, types_in_schema
from reviewhub.runner.catalog import catalog
from reviewhub.runner.reachable import tools_of
from reviewhub.runtime.basics.secrets import MASK
from reviewhub.runtime.gate.effects import claude_tools
from reviewhub.runtime.gate.effects.kinds import ORDINARY, Effect
from reviewhub.runtime.gate.outside_tools import COMMAND_ARGUMENTS
from reviewhub.runtime.gate.rules.selectors import selects

THE_PROJECT = "the project"  # stands for the project's folder, which differs between sessions

# The page asks again at each pause in typing, so these keep it quick on a busy team.
_RECENT_REQUESTS, _SAMPLES_OF_A_TOOL, _MOST_SAMPLES, _LARGEST_SAMPLE = 1000, 10, 100, 20_000
_MOST_NAMES = 200


@dataclass
class Tool:
    """One agent's tool, as it is declared and as it has been called."""

    name: str
    types: dict[str, set[Type]] = field(default_factory=dict)  # by argument; empty if not known
    always: set[str] | None = None  # the arguments that every call has; None if not known
    commands: set[str] = field(default_factory=set)  # the arguments declared to be command lines
    readable: bool = False  # its calls are read into effects
    effects: set[Effect] = field(default_factory=set)

    @property
    def command_arguments(self) -> set[str]:
        return self.commands | (self.types.keys() & COMMAND_ARGUMENTS)

    def learn(self, arguments: dict[str, Any], effects: list[Effect]) -> None:
        for name, value in arguments.items():
            types = self.types.setdefault(name, set())
            # A mask is a text, whatever the type of the secret behind it.
            if value != MASK and (found := type_of(value)):
                types.add(found)
        self.always = set(arguments) if self.always is None else self.always & arguments.keys()
        self.readable |= bool(effects)
        self.effects.update(effects)


def effect_from(stored: dict[str, Any], project: str) -> Effect:
    """One of a request's effects, as the builder names it."""
    effect = Effect.from_stored(stored)
    return Effect(effect.kind, THE_PROJECT) if effect.is_on_files_of(project) else effect


class Known:
    """`agent` and `tool` select names as a rule's do. With no team, it is the whole hub's."""

    def __init__(self, team: Team | None, agent: str, tool: str) -> None:
        self.team, self.agent, self.tool = team, agent, tool
        self.inventory = known_tools.take()

    @cached_property
    def agents(self) -> list[str]:
        programs = User.objects.filter(is_program=True, is_active=True).order_by("username")
        if self.team:
            programs = programs.filter(memberships__team=self.team)
        names = programs.values_list("username", flat=True)[:_MOST_NAMES]
        return sorted({*self.inventory.agents, *names, *(agent for agent, _ in self._recent)})

    @cached_property
    def tool_names(self) -> list[str]:
        """Those that the chosen agents declare, or have asked about."""
        names = {tool for agent, tool in [*self._declared, *self._recent] if self._chosen(agent)}
        return sorted(names)

    @cached_property
    def claude_tool_names(self) -> list[str]:
        """Any outside agent may be Claude Code, so these are offered unless it is one of ours."""
        return [] if self.agent in self.inventory.agents else sorted(claude_tools.names())

    @cached_property
    def covered(self) -> list[Tool]:
        """The tools that the rule covers."""
        tools = {key: tool for key, tool in self._declared.items() if self._covers(*key)}
        for agent, name, arguments, effects, project in self._samples():
            tool = tools.setdefault((agent, name), Tool(name))
            tool.learn(arguments, [effect_from(each, project) for each in effects])
        for key in self._recent:
            if self._covers(*key):
                tools.setdefault(key, Tool(key[1]))
        claudes = [_claude_tool(n) for n in self.claude_tool_names if selects(self.tool, n)]
        return [*tools.values(), *claudes]

    @property
    def argument_names(self) -> list[str]:
        return sorted({name for tool in self.covered for name in tool.types})[:_MOST_NAMES]

    @property
    def targets(self) -> list[str]:
        effects = (each for tool in self.covered for each in tool.effects if each.kind in ORDINARY)
        seen = {each.target for each in effects if MASK not in each.target} - {THE_PROJECT, ""}
        return [THE_PROJECT, *sorted(seen)[:_MOST_NAMES]]

    def argument(self, name: str) -> Argument:
        having = [tool for tool in self.covered if name in tool.types]
        if not having:
            return Argument(name)
        types = set().union(*(tool.types[name] for tool in having))
        # An empty or wild selector also covers tools that nobody has seen yet.
        in_every_tool = (
            bool(self.tool)
            and "*" not in self.tool
            and {tool.name for tool in having} == {tool.name for tool in self.covered}
        )
        return Argument(
            name,
            types.pop() if len(types) == 1 else None,
            some_tools_lack_it=not in_every_tool,
            some_calls_lack_it=any(name not in (tool.always or ()) for tool in having),
        )

    def _chosen(self, agent: str) -> bool:
        return selects(self.agent, agent)

    def _covers(self, agent: str, tool: str) -> bool:
        return self._chosen(agent) and selects(self.tool, tool)

    @cached_property
    def _declared(self) -> dict[tuple[str, str], Tool]:
        tools = {}
        for agent in filter(self._chosen, self.inventory.agents):
            schemas = _schemas(agent)
            for each in self.inventory.agents[agent]:
                properties = schemas.get(each.name, {}).get("properties", {})
                names = each.arguments or ()
                tools[agent, each.name] = Tool(
                    each.name,
                    types={name: types_in_schema(properties.get(name)) for name in names},
                    always=None if each.arguments is None else set(names),  # defaults are filled in
                    commands={name for name, role in each.roles if role.startswith("runs")},
                    readable=bool(each.roles),
                )
        return tools

    @cached_property
    def _recent(self) -> dict[tuple[str, str], list[int]]:
        """The ids of the team's latest approvals, newest first, by agent and tool."""
        requests = ApprovalRequest.objects.order_by("-pk")
        if self.team:
            requests = requests.filter(team=self.team)
        rows = requests.values_list("pk", "agent", "tool", "source")[:_RECENT_REQUESTS]
        found = defaultdict(list)
        for pk, agent, tool, source in rows:
            if tool and source == "gate":
                found[agent, tool].append(pk)
        return dict(found)

    def _samples(self) -> Iterable[tuple[str, str, Any, Any, str]]:
        lists = (ids for key, ids in self._recent.items() if self._covers(*key))
        # Each tool's newest comes before any tool's second, so that a busy tool hides no other.
        ranked = sorted(pair for ids in lists for pair in enumerate(ids[:_SAMPLES_OF_A_TOOL]))
        return (
            ApprovalRequest.objects.filter(pk__in=[pk for _, pk in ranked[:_MOST_SAMPLES]])
            .alias(size=Length("arguments"))
            .filter(size__lte=_LARGEST_SAMPLE)
            .values_list("agent", "tool", "arguments", "effects", "project")
        )


def _schemas(agent: str) -> dict[str, dict[str, Any]]:
    """Of one of the hub's own agents, by tool. The inventory has arguments' names but no types."""
    offered = catalog().by_any_name().get(agent) or catalog().toolboxes.get(agent)
    return {t.name: t._parameters.schema for t in tools_of(offered)} if offered else {}


def _claude_tool(name: str) -> Tool:
    arguments = claude_tools.arguments().get(name, ())
    types: dict[str, set[Type]] = {argument: set() for argument in arguments}
    return Tool(name, types, readable=name in claude_tools.arguments())
