"""Which requests and grants an account may see, and which decisions it may take."""

import uuid
from collections.abc import Iterable
from contextlib import suppress

from django.db.models import Q, QuerySet

from reviewhub.accounts import access
from reviewhub.accounts.action_helpers import By, require_admin, require_superuser
from reviewhub.accounts.models import WORKING_ROLES, Role, Team, User
from reviewhub.approvals.models import FOR_REVIEWERS, ApprovalRequest, Grant, Halt, Kind
from reviewhub.refusals import NotFound
from reviewhub.runtime.gate.decisions import role_problem

_WITH_TEAM = ApprovalRequest.objects.select_related("team")


def requests_for(user: User) -> QuerySet[ApprovalRequest]:
    requests = ApprovalRequest.objects.filter(team__in=access.teams_worked_in(user))
    return requests.filter(requester=user) if user.is_program else requests


def listed_for(user: User) -> QuerySet[ApprovalRequest]:
    """`requests_for(user)`, without the questions that are for another starter."""
    return requests_for(user).filter(FOR_REVIEWERS | Q(requester=user))


def request_for(user: User, public_id: object) -> ApprovalRequest:
    """One of `requests_for(user)`."""
    with suppress(ValueError, ApprovalRequest.DoesNotExist):
        request = _WITH_TEAM.get(public_id=uuid.UUID(str(public_id)))
        own = not user.is_program or request.requester_id == user.pk
        if own and access.works_in(user, request.team):
            return request
    raise _missing("request", public_id)


def grants_for(user: User) -> QuerySet[Grant]:
    grants = Grant.objects.filter(team__in=access.teams_worked_in(user))
    return grants.filter(request__requester=user) if user.is_program else grants


def grant_for(user: User, public_id: object) -> Grant:
    grants = grants_for(user).select_related("team", "granted_by")
    with suppress(ValueError, Grant.DoesNotExist):
        return grants.get(public_id=uuid.UUID(str(public_id)))
    raise _missing("grant", public_id)


def _missing(what: str, public_id: object) -> NotFound:
    return NotFound(f"There is no {what} {str(public_id)[:40]!r}.")


def why_not(request: ApprovalRequest, user_id: int, role: Role | None, decision: str) -> str:
    """Why this person may not take this decision; empty if they may."""
    if request.for_starter:
        is_starter = role in WORKING_ROLES and user_id == request.requester_id
        return "" if is_starter else "Only whoever started the thread can answer this question."
    if role not in Role.REVIEWER.held_by:
        return f"Deciding needs the reviewer role in the team {request.team.slug}."
    if decision == "deny" or request.kind in (Kind.QUESTION, Kind.BREAKPOINT):
        return ""
    if problem := role_problem(request.terms, str(role), decision):
        return problem
    if not is_barred_as_starter(request, user_id):
        return ""
    if user_id in _authors(request):
        return "This team does not let people approve a thread that they started or changed."
    return "This team does not let people approve the work of a program that they own."


def is_barred_as_starter(request: ApprovalRequest, user_id: int) -> bool:
    """Whether this person counts as a starter, in a team that forbids self-approval."""
    return not request.team.allow_self_approval and counts_as_starter(request, user_id)


def counts_as_starter(request: ApprovalRequest, user_id: int) -> bool:
    return user_id in starters(request)


def starters(request: ApprovalRequest) -> set[int]:
    """Who started or changed the work or had it started for them, and who owns such a program."""
    authors, known = _authors(request), request.starters_cache
    if authors not in known:
        known[authors] = {*authors, *_owners(request, authors)}
    return known[authors]


def _authors(request: ApprovalRequest) -> tuple[int, ...]:
    return tuple(request.thread.authors if request.thread else [request.requester_id])


def _owners(request: ApprovalRequest, authors: tuple[int, ...]) -> Iterable[int]:
    if authors == (request.requester_id,):  # as for most, and lists of cards load the requester
        return filter(None, [request.requester.owner_id])
    return User.objects.filter(programs__in=authors).values_list("pk", flat=True)


def why_not_in_bulk(request: ApprovalRequest) -> str:
    """Why a request cannot be decided together with others; empty if it can."""
    if request.for_starter:
        return "This question is for whoever started its thread."
    if request.risk == "high":
        return "A high-risk request is decided by itself."
    # A hosted graph's call may take an answer as well as a plain yes.
    plain = (request.kind, request.source) == (Kind.APPROVAL, "gate")
    plain = plain and "allow_once" in request.offers
    if "answer" in request.offers and not plain:
        return "This request needs an answer of its own."
    return ""


def halts_for(user: User) -> QuerySet[Halt]:
    """Those that hold calls in any of the account's teams."""
    halts = Halt.objects.filter(Q(team=None) | Q(team__in=access.teams_worked_in(user)))
    return halts.select_related("team", "set_by")


def require_admin_of(by: By, team: Team | None) -> None:
    """What belongs to no team is the whole hub's, and needs a superuser."""
    if team:
        require_admin(by, team)
    else:
        require_superuser(by)
