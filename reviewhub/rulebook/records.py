"""What suggestions are learnt from, and what they are."""

from dataclasses import dataclass

from reviewhub.runtime.basics import codec
from reviewhub.runtime.gate.effects.kinds import Effect
from reviewhub.runtime.gate.judge import Proposal
from reviewhub.runtime.gate.rules.checks import LENGTHS
from reviewhub.runtime.gate.rules.spec import Spec


@dataclass(frozen=True)
class PastCard:
    """A call that a person allowed as it came, or refused: by denying it, or by editing it."""

    agent: str
    outside: bool
    session: str
    call: Proposal  # with its secrets masked
    project: str
    asked: tuple[Effect, ...]  # the effects that made it ask
    allowed: bool
    narrowed_to: tuple[str, ...] = ()  # the tool's `session_scope`


@dataclass(frozen=True)
class Suggestion:
    spec: Spec
    cards: tuple[PastCard, ...]  # the allowed ones that it is learnt from
    saves: int  # of those, how many it would have spared by itself
    saves_with_others: int  # and how many together with the other suggestions

    @property
    def sessions(self) -> int:
        return len({card.session for card in self.cards})

    @property
    def high_risk(self) -> bool:
        return any(card.call.risk == "high" and not card.asked for card in self.cards)

    @property
    def id(self) -> str:
        """It changes if the rule does, so a click adopts only the rule that was shown."""
        return codec.digest(self.spec.as_written()).hex()

    @property
    def evidence(self) -> str:
        together = self.saves_with_others
        more = f", or {together} with the other suggestions" if together > self.saves else ""
        return (
            f"Allowed {len(self.cards)} times in {self.sessions} sessions. "
            f"It would have saved {self.saves} card{'s' * (self.saves != 1)}{more}."
        )


def allow_rule(team: str, card: PastCard, what: str, tools: str, condition: str) -> Spec:
    name = " ".join(f"Let {card.agent} {what}".split())
    if len(name) > LENGTHS["name"]:  # two long names must not be cut down to the same one
        name = f"{name[: LENGTHS['name'] - 8]}… {codec.digest(name).hex()[:6]}"
    return Spec(name, team, "allow", card.agent, tools, condition, outside=card.outside)
