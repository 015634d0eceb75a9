"""Replays recorded sessions through the gate, in memory, and counts the cards."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from reviewhub.rulebook.records import PastCard, Suggestion
from reviewhub.rulebook.suggestions import suggest
from reviewhub.rulebook.transcripts import RecordedCall, Recording
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.obvious_secrets import mask
from reviewhub.runtime.gate.approval_cards import complete_card, masked_effects
from reviewhub.runtime.gate.cards import Card
from reviewhub.runtime.gate.effects.claude_tools import ASK_THE_USER, is_bookkeeping
from reviewhub.runtime.gate.effects.kinds import KINDS
from reviewhub.runtime.gate.grants import Grant
from reviewhub.runtime.gate.judge import Ask, Deny, Policy, Proposal, judge
from reviewhub.runtime.gate.outside_tools import outside_proposal
from reviewhub.runtime.gate.paths import Place, project_of
from reviewhub.runtime.gate.rules.ruling import ActiveRule
from reviewhub.runtime.gate.scopes import scopes_of

_REVIEWER = Actor("grant", "", "the simulated reviewer")
_MOST_GROUPS = 20  # of sessions, each of which is replayed with what the others suggest


@dataclass
class Replay:
    """What came of some sessions, with a reviewer who always takes the recommended scope."""

    calls: int = 0
    denied: int = 0  # by a rule
    causes: Counter[str] = field(default_factory=Counter)  # of the cards
    decided: list[PastCard] = field(default_factory=list)

    @property
    def in_words(self) -> str:
        cards = self.causes.total()
        return f"{cards:,} cards, {100 * cards / self.calls:.1f} per 100 calls"


@dataclass(frozen=True)
class Simulation:
    today: Replay
    suggestions: list[Suggestion]
    held_out: Replay  # each session with the suggestions that were learnt without it

    def summary(self, recording: Recording) -> Iterator[str]:
        today, left_out = self.today, len(recording.skipped)
        yield f"Calls: {today.calls:,}. Sessions: {len(recording.sessions):,}. Nothing was changed."
        if left_out:
            yield f"Lines that could not be read: {left_out:,}."
        yield f"With a reviewer who takes the recommended scope: {today.in_words}."
        yield from (f"  {count:,} for {cause}" for cause, count in today.causes.most_common())
        if today.denied:
            yield f"Denied by rules: {today.denied:,}."
        yield f"With the rules that the other sessions suggest for each: {self.held_out.in_words}."
        yield "A call counts as allowed unless its transcript says that it was refused."


def simulate(recording: Recording, policy: Policy) -> Simulation:
    today, held_out = Replay(), Replay()
    for session, calls in recording.sessions.items():
        _replay(session, calls, policy, today)
    names = list(recording.sessions)
    for group in filter(None, (names[at::_MOST_GROUPS] for at in range(_MOST_GROUPS))):
        others = [card for card in today.decided if card.session not in group]
        learnt = (
            ActiveRule(0, 1, each.spec) for each in suggest(policy.team, others, policy.rules)
        )
        with_them = replace(policy, rules=(*policy.rules, *learnt))
        for session in group:
            _replay(session, recording.sessions[session], with_them, held_out)
    return Simulation(today, suggest(policy.team, today.decided, policy.rules), held_out)


def _replay(session: str, calls: list[RecordedCall], policy: Policy, result: Replay) -> None:
    for call in calls:
        place = Place(call.cwd, project=calls[0].cwd)
        policy, asks = replace(policy, place=place), not is_bookkeeping(call.tool, call.arguments)
        proposal = outside_proposal(call.tool, call.arguments, place, asks=asks)
        # The hub learns of a no only from a card. Here it counts even if a grant covers the call.
        verdict = judge(proposal, replace(policy, grants=()) if call.refused else policy)
        result.calls += 1
        result.denied += isinstance(verdict, Deny)
        if not isinstance(verdict, Ask):
            continue
        result.causes[_cause(call, verdict)] += 1
        if call.refused or not verdict.ruling:
            result.decided.append(_past_card(session, call, proposal, verdict, policy))
        card = Card("approval", "gate", ("allow_once",))
        offered = [s for s in scopes_of(complete_card(card, proposal, verdict, "", mask)) if s.id]
        if offered and not call.refused and call.tool not in ASK_THE_USER:
            grant = Grant.stored(_REVIEWER, offered[0].keys, offered[0].effects)
            policy = replace(policy, grants=(*policy.grants, grant))


def _cause(call: RecordedCall, verdict: Ask) -> str:
    if call.tool in ASK_THE_USER:
        return "questions and plans"
    if verdict.ruling:
        return "ask rules"
    return max((each.kind for each in verdict.effects), key=KINDS.index, default="other tools")


def _past_card(
    session: str, call: RecordedCall, proposal: Proposal, verdict: Ask, policy: Policy
) -> PastCard:
    """With secrets masked as on a real card, so that none ends up in a rule."""
    project = project_of(policy.place)
    effects = masked_effects(proposal, project, mask)
    masked = tuple(effects[each] for each in verdict.effects or proposal.effects)
    shown = replace(proposal, arguments=mask(call.arguments), keys=None)
    return PastCard(policy.agent, True, session, shown, project, masked, not call.refused)
