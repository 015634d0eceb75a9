from reviewhub.approvals.actions.decisions import decide
from reviewhub.approvals.actions.grants import revoke_grant
from reviewhub.approvals.actions.requests import cancel_requests, expire_request, raise_request

__all__ = ["cancel_requests", "decide", "expire_request", "raise_request", "revoke_grant"]
