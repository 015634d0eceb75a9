from reviewhub.approvals.models.grants import Grant
from reviewhub.approvals.models.requests import ApprovalRequest, Decision, Kind, RequestStatus

__all__ = ["ApprovalRequest", "Decision", "Grant", "Kind", "RequestStatus"]
