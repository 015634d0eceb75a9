"""Who a request is for, and so who is told of it. This never changes who may decide."""

from django.db.models import OuterRef, Q, Subquery

from reviewhub.accounts.models import GroupMember, Membership, Role, User
from reviewhub.approvals.access import why_not
from reviewhub.approvals.models import ApprovalRequest


def assignees(request: ApprovalRequest) -> list[User]:
    """Those it is assigned to who could allow it now and are not away. Groups count as they are."""
    return _assigned_among(request, _could_allow(request)) if request.assigned else []


def told_about(request: ApprovalRequest) -> list[User]:
    """The assignees, or else the team. Someone is told as long as anyone could decide it."""
    able = _could_allow(request)
    still_needed = max(request.approvals_needed - len(_voters(request)), 1)
    choices = (
        _assigned_among(request, able),
        [user for user, is_member in able.items() if is_member and not user.is_away],
    )
    for people in choices:
        if len(people) >= still_needed:
            return people
    # Too few are here to allow it. If nobody at all could, someone should still deny it.
    return list(able) or [user for user, role in _people(request).items() if role]


def _people(request: ApprovalRequest) -> dict[User, str | None]:
    """The team's people with their roles, and the superusers outside it with none."""
    members = Membership.objects.working().filter(team=request.team_id)
    role = members.filter(user=OuterRef("pk")).values("role")
    people = User.objects.filter(is_active=True, is_program=False).annotate(role=Subquery(role))
    return {user: user.role for user in people.filter(Q(role__isnull=False) | Q(is_superuser=True))}


def _could_allow(request: ApprovalRequest) -> dict[User, bool]:
    """Each with whether they are a member of the team."""
    voters = _voters(request)
    return {
        user: role is not None
        for user, role in _people(request).items()
        if user.pk not in voters
        and not why_not(
            request, user.pk, Role.ADMIN if user.is_superuser else Role(str(role)), "allow_once"
        )
    }


def _voters(request: ApprovalRequest) -> set[int]:
    """Those whose yes is waiting for another's."""
    if request.approvals_needed == 1 or not request.pending:
        return set()
    return set(request.decisions.values_list("user", flat=True))


def _assigned_among(request: ApprovalRequest, people: dict[User, bool]) -> list[User]:
    names = {name.lower() for name in request.assigned}
    places = GroupMember.objects.filter(group__team=request.team_id, group__name__in=names)
    in_groups = set(places.values_list("membership__user", flat=True))
    return [
        user
        for user in people
        if (user.username.lower() in names or user.pk in in_groups) and not user.is_away
    ]
