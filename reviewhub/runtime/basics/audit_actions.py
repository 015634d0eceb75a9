"""The catalogue of what the audit trail can record. The values are stored, so none may change."""

from enum import StrEnum


class Action(StrEnum):
    CALL_ALLOWED = "call.allowed"
    CALL_STARTED = "call.started"
    CALL_FINISHED = "call.finished"
    CALL_FAILED = "call.failed"
    CALL_DENIED = "call.denied"
    CALL_REUSED = "call.reused"
    CALL_UNKNOWN = "call.unknown"
    CALL_LATE = "call.late"
    CALL_UNGATED = "call.ungated"
    CALL_INTERRUPTED = "call.interrupted"
    REQUEST_RAISED = "request.raised"
    REQUEST_VOTED = "request.voted"
    REQUEST_ALLOWED = "request.allowed"
    REQUEST_DENIED = "request.denied"
    REQUEST_ANSWERED = "request.answered"
    REQUEST_EXPIRED = "request.expired"
    REQUEST_CANCELLED = "request.cancelled"
    REQUEST_CLAIMED = "request.claimed"
    REQUEST_RELEASED = "request.released"
    REQUEST_HANDED_OVER = "request.handed_over"
    REQUEST_COMMENTED = "request.commented"
    REQUEST_EDIT_PREVIEWED = "request.edit_previewed"
    REQUEST_REMINDED = "request.reminded"
    REQUEST_ESCALATED = "request.escalated"
    NOTE_UNDELIVERED = "note.undelivered"
    GRANT_GIVEN = "grant.given"
    GRANT_REVOKED = "grant.revoked"
    RULE_ADDED = "rule.added"
    RULE_CHANGED = "rule.changed"
    RULE_DELETED = "rule.deleted"
    HALT_SET = "halt.set"
    HALT_LIFTED = "halt.lifted"
    RESUME_VALUES_SET = "resume_values.set"
    RESUME_VALUES_DELETED = "resume_values.deleted"
    THREAD_STARTED = "thread.started"
    THREAD_CONTINUED = "thread.continued"
    THREAD_PAUSED = "thread.paused"
    THREAD_RETRIED = "thread.retried"
    THREAD_SIGNALLED = "thread.signalled"
    THREAD_FORKED = "thread.forked"
    THREAD_EDITED = "thread.edited"
    THREAD_DONE = "thread.done"
    THREAD_FAILED = "thread.failed"
    THREAD_CANCELLED = "thread.cancelled"
    THREAD_PRUNED = "thread.pruned"
    THREAD_ERASED = "thread.erased"
    USER_CREATED = "user.created"
    USER_CHANGED = "user.changed"
    USER_AWAY = "user.away"
    USER_BACK = "user.back"
    USER_DEACTIVATED = "user.deactivated"
    USER_REACTIVATED = "user.reactivated"
    USER_UNLOCKED = "user.unlocked"
    USER_SIGNED_IN = "user.signed_in"
    USER_SIGNED_OUT = "user.signed_out"
    USER_SIGN_IN_FAILED = "user.sign_in_failed"
    USER_PASSWORD_CHANGED = "user.password_changed"
    USER_PASSWORD_RESET = "user.password_reset"
    USER_PASSWORD_RESET_REQUESTED = "user.password_reset_requested"
    USER_IDENTITY_LINKED = "user.identity_linked"
    USER_IDENTITY_UNLINKED = "user.identity_unlinked"
    USER_SECOND_FACTOR_ADDED = "user.second_factor_added"
    USER_SECOND_FACTOR_REMOVED = "user.second_factor_removed"
    USER_RECOVERY_CODES_MADE = "user.recovery_codes_made"
    INVITATION_SENT = "invitation.sent"
    INVITATION_DECLINED = "invitation.declined"
    INVITATION_WITHDRAWN = "invitation.withdrawn"
    TEAM_CREATED = "team.created"
    TEAM_CHANGED = "team.changed"
    MEMBERSHIP_ADDED = "membership.added"
    MEMBERSHIP_CHANGED = "membership.changed"
    MEMBERSHIP_REMOVED = "membership.removed"
    GROUP_ADDED = "group.added"
    GROUP_CHANGED = "group.changed"
    GROUP_DELETED = "group.deleted"
    TOKEN_ISSUED = "token.issued"
    TOKEN_REVOKED = "token.revoked"
    INSTANCE_PROVISIONED = "instance.provisioned"
    INSTANCE_CHANGED = "instance.changed"
    INSTANCE_DELETED = "instance.deleted"
    ENDPOINT_ADDED = "endpoint.added"
    ENDPOINT_CHANGED = "endpoint.changed"
    ENDPOINT_REMOVED = "endpoint.removed"
    ENDPOINT_TESTED = "endpoint.tested"
    DELIVERY_RETRIED = "delivery.retried"
    NETWORK_ALLOWED = "network.allowed"
    NETWORK_BARRED = "network.barred"
    AUDIT_ERASED = "audit.erased"
    AUDIT_CHECK_STARTED = "audit.check_started"
    AUDIT_CALLS_MENDED = "audit.calls_mended"
    AUDIT_BROKEN = "audit.broken"
    AUDIT_INTACT_AGAIN = "audit.intact_again"
    STREAM_ADDED = "stream.added"
    STREAM_CHANGED = "stream.changed"
    STREAM_REMOVED = "stream.removed"
    AUDIT_EXPORTED = "audit.exported"
    DATA_ERASED = "data.erased"
    ENCRYPTION_CHANGED = "encryption.changed"
    HISTORY_PRUNED = "history.pruned"
    HUB_RESTORED = "hub.restored"
    HUB_MOVED = "hub.moved"


OF_CALLS = tuple(action for action in Action if action.startswith("call."))
THREAD_ENDINGS = (Action.THREAD_DONE, Action.THREAD_FAILED, Action.THREAD_CANCELLED)
REQUEST_ENDINGS = (
    *(Action.REQUEST_ALLOWED, Action.REQUEST_DENIED, Action.REQUEST_ANSWERED),
    *(Action.REQUEST_EXPIRED, Action.REQUEST_CANCELLED),
)

# A vote is recorded only for a yes that still needs another approver.
ALLOWED = (Action.REQUEST_ALLOWED, Action.REQUEST_VOTED, Action.CALL_ALLOWED, Action.CALL_STARTED)
DENIED = (Action.REQUEST_DENIED, Action.CALL_DENIED)

# The actions that can be a verdict. Some such events only repeat an earlier one, which takes the
# call's other events to tell: read them through `audit.verdicts.among`.
VERDICTS: dict[str, tuple[Action, ...]] = {
    "allowed": ALLOWED,
    "denied": DENIED,
    "answered": (Action.REQUEST_ANSWERED,),
    "expired": (Action.REQUEST_EXPIRED,),
}
OUTCOMES: dict[str, tuple[Action, ...]] = {
    **VERDICTS,
    "cancelled": (Action.REQUEST_CANCELLED, Action.THREAD_CANCELLED),
    "finished": (Action.CALL_FINISHED, Action.THREAD_DONE),
    "failed": (Action.CALL_FAILED, Action.THREAD_FAILED),
    "unknown": (Action.CALL_UNKNOWN,),
}
OUTCOME_OF: dict[str, str] = {
    action: outcome for outcome, actions in OUTCOMES.items() for action in actions
}
