"""What is worth saying about a rule, though it is no reason to refuse it."""

from django.db.models import Q, QuerySet

from reviewhub.accounts import access
from reviewhub.accounts.models import GroupMember, Role, Team, User
from reviewhub.approvals import known_tools
from reviewhub.approvals.models import Rule
from reviewhub.runtime.gate.rules.checks import wording_warnings
from reviewhub.runtime.gate.rules.inventory import Inventory
from reviewhub.runtime.gate.rules.notation import look_of
from reviewhub.runtime.gate.rules.routing import assigned_names
from reviewhub.runtime.gate.rules.spec import Spec


def warnings_for(spec: Spec, team: Team | None, inventory: Inventory | None = None) -> list[str]:
    """Sentences for the rule's reader. With no team, they cover every team of the hub.

    To check many rules, take the inventory once and pass it.
    """
    if not spec.enabled:
        return []
    found = wording_warnings(spec, inventory or known_tools.take())
    return found + approver_warnings(spec, team) + _look_alikes(spec)


def approver_warnings(spec: Spec, team: Team | None) -> list[str]:
    teams = [team] if team else Team.objects.all()
    found = []
    if spec.effect == "ask" and (spec.approvals > 1 or spec.role):
        found += [_too_few_approvers(spec, each) for each in teams]
    if spec.assign:
        found += [_no_assignee(spec, each) for each in teams]
    return list(filter(None, found))


def _no_assignee(spec: Spec, team: Team) -> str:
    names = assigned_names(spec.assign)
    in_groups = GroupMember.objects.filter(group__team=team, group__name__in=names)
    named = Q(username__in=names) | Q(pk__in=in_groups.values("membership__user"))
    if _approvers(spec, team).filter(named).exists():
        return ""
    return f"Nobody whom it assigns can allow its calls in the team {team.slug}, so all are told."


def _approvers(spec: Spec, team: Team) -> QuerySet[User]:
    role = Role(spec.role) if spec.role in Role.values else Role.REVIEWER
    # A superuser is an admin of every team.
    superusers = User.objects.filter(is_active=True, is_program=False, is_superuser=True)
    return (access.members_of(team, role) | superusers).distinct()


def _too_few_approvers(spec: Spec, team: Team) -> str:
    people = _approvers(spec, team).count()
    needs = "1 approver" if spec.approvals == 1 else f"{spec.approvals} approvers"
    needs += f" with the {spec.role} role" if spec.role else ""
    has = f"It needs {needs}, and the team {team.slug} has {people or 'none'}"
    if people < spec.approvals:
        return f"{has}, so its calls cannot be allowed."
    if people == spec.approvals and not team.allow_self_approval:
        return f"{has}. Self-approval is off, so a thread that one of them starts cannot go on."
    return ""


def _look_alikes(spec: Spec) -> list[str]:
    """Such a pair can no longer be saved, but may be stored."""
    look = look_of(spec.name)
    if look == spec.name:
        return []
    rules = Rule.objects.filter(team__slug=spec.team or None)
    names = list(rules.values_list("name", flat=True))
    if spec.name in names and sum(look_of(name) == look for name in names) > 1:
        return ["Another rule's name looks the same as this one's. Rename or delete one of them."]
    return []
