"""What a reviewer is shown of a call that they have edited and not yet allowed."""

from dataclasses import dataclass, field, replace
from typing import Any

from reviewhub.runtime.gate.approval_cards import Mask, shown_effects
from reviewhub.runtime.gate.judge import Ask, Deny, Policy, Proposal, judge
from reviewhub.runtime.gate.paths import project_of


@dataclass(frozen=True)
class EditedCall:
    problem: str = ""  # why it could not run even if it were allowed
    arguments: dict[str, Any] | None = None  # masked, as the tool reads them, if that is known
    effects: list[dict[str, Any]] = field(default_factory=list)
    risk: str = ""  # as a card for it would show
    preview: dict[str, Any] = field(default_factory=dict)  # the tool's own
    preview_digest: str = ""  # of that, before it was masked
    fingerprint: str = ""  # of the call with `arguments`, before they were masked


def try_edit(proposal: Proposal, policy: Policy, mask: Mask) -> EditedCall:
    """Ask the gate about the edited call. Nothing is started, whatever it says."""
    verdict = judge(replace(proposal, needs_person=True), policy)
    if isinstance(verdict, Deny):
        return EditedCall(mask(f"The edited call would be denied. {verdict.reason}"))
    asking = verdict.effects if isinstance(verdict, Ask) else ()
    effects = shown_effects(proposal, asking, project_of(policy.place_of(proposal)), mask)
    ruling = verdict.ruling if isinstance(verdict, Ask) else None
    set_by_rule = ruling.routing.risk if ruling else ""
    return EditedCall(effects=effects, risk=set_by_rule or proposal.risk)
