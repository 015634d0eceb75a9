"""Which requests and grants an account may see, and which decisions it may take."""

import uuid
from typing import TypeVar

from django.db.models import Q, QuerySet

from reviewhub.accounts import access
from reviewhub.accounts.acting import By, require_admin, require_superuser
from reviewhub.accounts.models import Role, Team, User
from reviewhub.approvals.models import ApprovalRequest, Grant, Halt, Kind
from reviewhub.refusals import NotFound

Row = TypeVar("Row", ApprovalRequest, Grant)


def requests_for(user: User) -> QuerySet[ApprovalRequest]:
    requests = ApprovalRequest.objects.filter(team__in=access.teams_of(user, Role.PROGRAM))
    return requests.filter(requester=user) if user.is_program else requests


def request_for(user: User, public_id: object) -> ApprovalRequest:
    rows = requests_for(user).select_related("team", "thread", "requester")
    return _one(rows, public_id, "request")


def grants_for(user: User) -> QuerySet[Grant]:
    grants = Grant.objects.filter(team__in=access.teams_of(user, Role.PROGRAM))
    return grants.filter(request__requester=user) if user.is_program else grants


def grant_for(user: User, public_id: object) -> Grant:
    return _one(grants_for(user).select_related("team", "granted_by"), public_id, "grant")


def _one(rows: QuerySet[Row], public_id: object, what: str) -> Row:
    try:
        return rows.get(public_id=uuid.UUID(str(public_id)))
    except (ValueError, rows.model.DoesNotExist):
        raise NotFound(f"There is no {what} {str(public_id)[:40]!r}.") from None


def why_not(request: ApprovalRequest, user_id: int, role: Role | None, decision: str) -> str:
    """Why this person may not take this decision; empty if they may. It makes no query."""
    if role in (None, Role.PROGRAM):
        return f"Deciding needs the reviewer role in the team {request.team.slug}."
    if decision == "deny" or request.kind in (Kind.QUESTION, Kind.BREAKPOINT):
        return ""
    needed = request.role_needed
    if needed and Role.values.index(role) < Role.values.index(needed):
        return f"A rule asks for someone with the {needed} role to allow this."
    authors = request.thread.authors if request.thread else [request.requester_id]
    if user_id in authors and not request.team.allow_self_approval:
        return "This team does not let people approve a thread that they started or changed."
    return ""


def why_alone(request: ApprovalRequest) -> str:
    """Why a request cannot be decided together with others; empty if it can."""
    if request.risk == "high":
        return "A high-risk request is decided by itself."
    # A hosted graph's call may take an answer as well as a plain yes.
    plain = request.source == "gate" and "allow_once" in request.offers
    if "answer" in request.offers and not plain:
        return "This request needs an answer of its own."
    return ""


def halts_for(user: User) -> QuerySet[Halt]:
    """Those that hold calls in any of the account's teams."""
    halts = Halt.objects.filter(Q(team=None) | Q(team__in=access.teams_of(user, Role.PROGRAM)))
    return halts.select_related("team", "set_by")


def require_admin_of(by: By, team: Team | None) -> None:
    """What belongs to no team is the whole hub's, and needs a superuser."""
    if team:
        require_admin(by, team)
    else:
        require_superuser(by)
