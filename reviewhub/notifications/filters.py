"""Which requests a channel is told of: by risk, by agent and by assignment."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Self

from reviewhub.approvals.models import ApprovalRequest
from reviewhub.runtime.gate.cards import RISKS

LEAST_RISKS = {"": "Any risk", "medium": "Medium or high risk", "high": "High risk only"}
# `Audience` applies these two, because they depend on the person and on the groups they are in.
MINE, ANYONES = "mine", "anyone"
PERSONAL_ASSIGNMENTS = {
    "": "Mine, or open to the team",
    MINE: "Assigned to me only",
    ANYONES: "Assigned to anyone",
}
ASSIGNED, UNASSIGNED = "assigned", "unassigned"
TEAM_ASSIGNMENTS = {"": "Assigned or not", ASSIGNED: "Assigned only", UNASSIGNED: "Unassigned only"}


@dataclass(frozen=True)
class Filters:
    """With nothing set, every request passes."""

    least_risk: str = ""
    agents: list[str] = field(default_factory=list)  # names, in which * stands for any text
    assignment: str = ""
    assigned_to: list[str] = field(default_factory=list)  # names of people and groups

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**stored)

    def as_stored(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value}

    def passes(self, request: ApprovalRequest) -> bool:
        if self.least_risk and request.risk not in RISKS[RISKS.index(self.least_risk) :]:
            return False
        if not self.passes_agent(request.agent):
            return False
        if self.assignment == ASSIGNED and not request.assigned:
            return False
        if self.assignment == UNASSIGNED and request.assigned:
            return False
        return not self.assigned_to or _any_match(request.assigned, self.assigned_to)

    def passes_agent(self, agent: str) -> bool:
        return not self.agents or _any_match([agent], self.agents)

    def in_words(self) -> list[str]:
        said = [
            self.least_risk and LEAST_RISKS[self.least_risk],
            self.agents and f"From {', '.join(self.agents)}",
            self.assignment and (PERSONAL_ASSIGNMENTS | TEAM_ASSIGNMENTS)[self.assignment],
            self.assigned_to and f"Assigned to {', '.join(self.assigned_to)}",
        ]
        return [str(each) for each in said if each]


def _any_match(names: list[str], patterns: list[str]) -> bool:
    return any(fnmatchcase(name.lower(), each.lower()) for name in names for each in patterns)
