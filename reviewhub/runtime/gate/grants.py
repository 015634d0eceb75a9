"""Which calls a session grant covers.

A call has keys: digests of its tool, of each argument, and of all of them. A grant names the keys
that a call must have, so it can compare arguments without holding their values.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.gate.effects.kinds import Effect
from reviewhub.runtime.gate.effects.targets import is_inside, is_wide

_MOST_ARGUMENTS = 20  # that get a key of their own


@dataclass(frozen=True)
class CallKeys:
    """How a grant may name one call. Few calls need their keys, so none is made in advance."""

    identity: tuple[Any, ...]  # tells the tool from any other of the same name
    arguments: dict[str, Any]  # without those that cannot change what the call does
    narrowed_to: tuple[str, ...] = ()  # the arguments that every grant on the tool compares
    folder: str = ""  # where the call runs
    shared_with: tuple[Any, ...] = ()  # names the tools that share their grants on effects
    read_from: tuple[str, ...] = ()  # the arguments that its effects are read from
    runs_command: bool = False
    whole_tool_is_safe: bool = False

    @property
    def tool(self) -> str:
        """Version 0.1 stored this digest with its grants and requests, so it cannot change."""
        values = {name: self.arguments.get(name) for name in self.narrowed_to}
        return codec.digest(*self.identity, values).hex()

    @property
    def any_effects(self) -> str:
        return codec.digest("effects", self.shared_with).hex() if self.shared_with else self.tool

    @property
    def call(self) -> str:
        return codec.digest("call", self.identity, self.folder, self.arguments).hex()

    def by_argument(self) -> dict[str, str]:
        return {
            name: codec.digest("argument", self.identity, name, self.arguments[name]).hex()
            for name in sorted(self.arguments)[:_MOST_ARGUMENTS]
        }

    def all(self) -> frozenset[str]:
        return frozenset({self.tool, self.any_effects, self.call, *self.by_argument().values()})


@dataclass(frozen=True)
class Grant:
    author: Actor
    keys: frozenset[str]
    effects: tuple[Effect, ...] | None = None  # None for whatever a call with these keys does

    @classmethod
    def stored(cls, author: Actor, keys: Sequence[str], effects: list[list[str]] | None) -> "Grant":
        named = None if effects is None else tuple(Effect(kind, target) for kind, target in effects)
        return cls(author, frozenset(keys), named)

    def covers(self, effect: Effect) -> bool:
        """For an effect of a call that has this grant's keys. No grant covers a risky effect."""
        if effect.risky:
            return False
        return self.effects is None or any(includes(each, effect) for each in self.effects)

    def settles(self, keys: list[str], effects: list[dict[str, Any]]) -> bool:
        """Whether it covers all that a waiting card asks about, given that card's own fields."""
        asking = [Effect.from_stored(each) for each in effects if each["asks"]]
        covered = all(map(self.covers, asking)) if asking else self.effects is None
        return covered and self.keys <= set(keys)


def includes(allowed: Effect, other: Effect) -> bool:
    """A yes to reading a folder reaches its subfolders. Other targets must be equal."""
    if allowed.kind == other.kind == "read" and not is_wide(allowed.target):
        return is_inside(other.target, allowed.target)
    return allowed == other
