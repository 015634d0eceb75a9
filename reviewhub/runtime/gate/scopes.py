"""The scopes that Allow for session offers on a card: what its grant would cover."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics.names import listed
from reviewhub.runtime.basics.secrets import MASK
from reviewhub.runtime.gate.effects.kinds import ORDINARY, Effect
from reviewhub.runtime.gate.grants import CallKeys
from reviewhub.runtime.gate.judge import Proposal

DEFAULT = ""  # the id of the scope that a decision gets if it names none. No card lists it
_SAME = "same:"
_MOST_CHOICES = 6  # of arguments whose value may be the same


@dataclass(frozen=True)
class Scope:
    id: str
    label: str  # completes "Allow for session: ..."
    keys: Sequence[str]
    arguments: Sequence[str] = ()  # an edit to one of these would change what it covers
    effects: list[list[str]] | None = None  # kinds and targets

    @property
    def equal_arguments(self) -> Sequence[str]:
        return () if self.id == "effects" else self.arguments

    @property
    def is_same_argument(self) -> bool:
        return self.id.startswith(_SAME)


def scopes_for(
    proposal: Proposal, keys: CallKeys, asking: list[Effect], project: str
) -> list[Scope]:
    """The recommended one first. `asking` are the effects that no rule or grant covers."""
    if not proposal.effects:
        return _for_arguments(proposal, keys)
    # A target with a secret masked in it could neither be read on a button nor matched later.
    ordinary = [each for each in asking if each.kind in ORDINARY and MASK not in each.target]
    label = listed([each.in_words(project) for each in ordinary])
    targets = [[each.kind, each.target] for each in ordinary]
    by_effects = (
        [Scope("effects", label, [keys.any_effects], keys.read_from, targets)] if ordinary else []
    )
    if any(each.risky for each in asking):
        return by_effects  # it spares the harmless parts of a later command
    exact, all_ordinary = _exact_call(keys), len(ordinary) == len(asking)
    if all_ordinary and not keys.runs_command:
        default = Scope(
            DEFAULT, f"{proposal.tool}, to {label}", [keys.tool], keys.narrowed_to, targets
        )
    else:
        default = replace(exact, id=DEFAULT, arguments=keys.narrowed_to or keys.read_from)
    if any(each.suspect for each in asking):
        return [*by_effects, default]
    # Only the exact call covers code, so then that is the one to recommend.
    return [*by_effects, exact, default] if all_ordinary else [exact, *by_effects, default]


def _for_arguments(proposal: Proposal, keys: CallKeys) -> list[Scope]:
    """For a tool whose effects cannot be read."""
    exact, whole = _exact_call(keys), _as_declared(proposal.tool, keys.tool, keys.narrowed_to)
    if keys.narrowed_to:  # its author has said what a grant may cover
        wider = set(keys.arguments) - set(keys.narrowed_to)
        return [whole, *([exact] if wider else []), replace(whole, id=DEFAULT)]
    same = [
        Scope(_SAME + name, _same([name]), [key], [name])
        for name, key in keys.by_argument().items()
        if re.fullmatch(r"[\w.-]+", name) and isinstance(keys.arguments[name], str | int | float)
    ]
    narrow = [exact, *(same[:_MOST_CHOICES] if len(keys.arguments) > 1 else [])]
    if proposal.read_only:
        return [whole, *narrow, replace(whole, id=DEFAULT)]
    return [*narrow, *([whole] if keys.whole_tool_is_safe else []), replace(whole, id=DEFAULT)]


def _exact_call(keys: CallKeys) -> Scope:
    return Scope("call", "this exact call", [keys.call], list(keys.arguments))


def _as_declared(tool: str, key: str, narrowed_to: Sequence[str]) -> Scope:
    return Scope("tool", declared_label(tool, narrowed_to), [key], narrowed_to)


def declared_label(tool: str, narrowed_to: Sequence[str]) -> str:
    return _same(narrowed_to) if narrowed_to else f"any call of {tool}"


def _same(names: Sequence[str]) -> str:
    return f"calls with the same {listed(names)}"


def same_arguments(names: Sequence[str]) -> str:
    """The id of the scope in which each of these arguments must have the same value."""
    return _SAME + ",".join(names)


def scopes_of(card: Any) -> list[Scope]:
    """Of a card or a stored request, the recommended one first."""
    if card.scopes is None and card.scope:  # version 0.1 raised it, with one scope
        only = _as_declared(card.tool, card.scope, card.scope_arguments)
        return [only, replace(only, id=DEFAULT)]
    return [Scope(**each) for each in card.scopes or ()]


def choose_scope(card: Any, id: Any) -> Scope | None:
    """None if a decision names no scope, and there is nothing that a grant may cover."""
    scopes = {each.id: each for each in scopes_of(card)}
    if id in (None, ""):
        return scopes.get(DEFAULT)
    if isinstance(id, str) and id in scopes:
        return scopes[id]
    names = id[len(_SAME) :].split(",") if isinstance(id, str) and id.startswith(_SAME) else []
    if names and all(_SAME + name in scopes for name in names):
        return Scope(id, _same(names), [k for n in names for k in scopes[_SAME + n].keys], names)
    offered = ", ".join(filter(None, scopes))
    raise Invalid(
        f"The scope must be one of: {offered}."
        if offered
        else "No grant can cover this call. Allow it once."
    )
