"""Fills in a card from the gate's verdict: what the call does, and what a grant could cover."""

import re
from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.secrets import MASK
from reviewhub.runtime.gate.cards import Card
from reviewhub.runtime.gate.effects.kinds import Effect
from reviewhub.runtime.gate.judge import Ask, Proposal
from reviewhub.runtime.gate.scopes import scopes_for

Mask = Callable[[Any], Any]


def complete_card(card: Card, proposal: Proposal, verdict: Ask, project: str, mask: Mask) -> Card:
    effects = shown_effects(proposal, verdict.effects, project, mask)
    card = replace(card, risk=proposal.risk, effects=effects, project=project)
    keys = proposal.keys
    if keys is None or verdict.ruling or proposal.repeats:
        return card
    shown = masked_effects(proposal, project, mask)
    asking = [shown[each] for each in verdict.effects or proposal.effects]
    scopes = scopes_for(proposal, keys, asking, project)
    offered = ("allow_session",) if any(each.id for each in scopes) else ()
    return replace(
        card,
        offers=(card.offers[0], *offered, *card.offers[1:]),
        scope=keys.tool,
        scope_arguments=keys.narrowed_to,
        scopes=[asdict(each) for each in scopes],
        keys=sorted(keys.all()),
    )


def shown_effects(
    proposal: Proposal, asking: Collection[Effect], project: str, mask: Mask
) -> list[dict[str, Any]]:
    """The effects as a card stores them. `asking` are those that nothing covers."""
    return [
        {"kind": each.kind, "target": each.target, "part": each.part, "asks": real in asking}
        for real, each in masked_effects(proposal, project, mask).items()
    ]


def masked_effects(proposal: Proposal, project: str, mask: Mask) -> dict[Effect, Effect]:
    """Each effect, and how it may be shown.

    Reading cuts an argument up and changes its letter case, after which `mask` would not know a
    secret in it. So each word is hidden that the arguments have and their masked form lacks.
    """
    if not proposal.effects:
        return {}
    masked = mask(proposal.arguments)
    changed = [name for name, value in proposal.arguments.items() if masked.get(name) != value]
    whole, kept = (
        codec.as_text([values.get(name) for name in changed]).casefold()
        for values in (proposal.arguments, masked)
    )

    def hide(word: re.Match[str]) -> str:
        return MASK if (text := word[0].casefold()) in whole and text not in kept else word[0]

    def shown(text: str) -> str:
        text = mask(text)
        return re.sub(r"\w+", hide, text) if changed and text != project else text

    return {e: replace(e, target=shown(e.target), part=shown(e.part)) for e in proposal.effects}
