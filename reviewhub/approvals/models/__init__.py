from reviewhub.approvals.models.claims import Claim, Comment
from reviewhub.approvals.models.edit_previews import EditPreview
from reviewhub.approvals.models.grants import Grant
from reviewhub.approvals.models.halts import Halt
from reviewhub.approvals.models.requests import (
    FOR_REVIEWERS,
    ApprovalRequest,
    Decision,
    Kind,
    RequestStatus,
)
from reviewhub.approvals.models.rules import Rule, RuleVersion

__all__ = [
    "FOR_REVIEWERS",
    "ApprovalRequest",
    "Claim",
    "Comment",
    "Decision",
    "EditPreview",
    "Grant",
    "Halt",
    "Kind",
    "RequestStatus",
    "Rule",
    "RuleVersion",
]
