from reviewhub.approvals.actions.claims import claim, comment, hand_over, release
from reviewhub.approvals.actions.deadlines import chase_request
from reviewhub.approvals.actions.decisions import decide, decide_many
from reviewhub.approvals.actions.edit_previews import preview_edit
from reviewhub.approvals.actions.grants import revoke_grant
from reviewhub.approvals.actions.halts import halt, lift_halt
from reviewhub.approvals.actions.requests import cancel_requests, expire_request, raise_request
from reviewhub.approvals.actions.rules import delete_rule, import_rules, save_rule

__all__ = [
    "cancel_requests",
    "chase_request",
    "claim",
    "comment",
    "decide",
    "decide_many",
    "delete_rule",
    "expire_request",
    "halt",
    "hand_over",
    "import_rules",
    "lift_halt",
    "preview_edit",
    "raise_request",
    "release",
    "revoke_grant",
    "save_rule",
]
