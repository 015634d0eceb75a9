"""A team's groups. They only say who is told of a request, so they give nobody any right."""

import re
from collections.abc import Iterable

from reviewhub.accounts import access
from reviewhub.accounts.action_helpers import By, actor_of, lock_team, require_admin, save_checked
from reviewhub.accounts.models import Group, GroupMember, Membership, Role, Team, User
from reviewhub.audit.trail import action, record
from reviewhub.refusals import Forbidden, Invalid
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.codec import column_text
from reviewhub.runtime.basics.names import suggest


@action()
def set_group(
    by: By, team: Team, name: str, members: Iterable[str], *, program: str | None = None
) -> Group:
    """Make the group if it is new, and give it exactly these members.

    `program` names the one program that may also set its members. Empty names none, and None
    leaves that as it is. No other may, or an agent could choose who hears of its own calls.
    """
    lock_team(team)  # two changes at once would otherwise leave a mix of both lists
    name = name.lower()
    group = team.groups.filter(name=name).first() or Group(team=team, name=name)
    if not (program in (None, group.program_name) and _is_its_program(by, group)):
        if isinstance(by, User) and by.is_program:
            raise Forbidden("A program may set the members of a group only if an admin named it.")
        require_admin(by, team)
    before = _state(group) if group.pk else None
    chosen = {_membership(team, each, is_program=False) for each in members}
    if program is not None:
        group.program = _membership(team, program, is_program=True) if program else None
    if before is None:
        _check_name(name)
    save_checked(group)
    group.places.exclude(membership__in=chosen).delete()
    places = [GroupMember(group=group, membership=each) for each in chosen]
    GroupMember.objects.bulk_create(places, ignore_conflicts=True)
    _record_change(by, group, before)
    return group


@action()
def delete_group(by: By, group: Group) -> None:
    """Requests that were assigned only to it go to the whole team, and its rules are flagged."""
    require_admin(by, group.team)
    lock_team(group.team)
    if Group.objects.filter(pk=group.pk).exists():
        _record(by, Action.GROUP_DELETED, group, _state(group))
        group.delete()


def leave_groups(by: By, membership: Membership) -> None:
    """Part of leaving a team, or of becoming its auditor."""
    lock_team(membership.team)
    for group in membership.team.groups.all():
        before = _state(group)
        group.places.filter(membership=membership).delete()
        if group.program == membership:
            group.program = None
            group.save(update_fields=["program"])
        _record_change(by, group, before)


def _is_its_program(by: By, group: Group) -> bool:
    program = group.program.user if group.program else None
    return program is not None and by == program and access.works_in(program, group.team)


def _check_name(name: str) -> None:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,49}", name):
        raise Invalid("A group's name has up to 50 of a-z, 0-9, - and _, such as on-call.")
    if User.objects.filter(username__iexact=name).exists():
        raise Invalid(f"{name} is a username, so a rule could not tell which of them it assigns.")


def _membership(team: Team, name: str, *, is_program: bool) -> Membership:
    found = team.memberships.working().filter(user__is_program=is_program).select_related("user")
    known = {each.user.username: each for each in found}
    by_fold = {username.casefold(): each for username, each in known.items()}
    if membership := known.get(name) or by_fold.get(name.strip().casefold()):
        return membership
    if team.memberships.filter(
        role=Role.AUDITOR, user__username__iexact=column_text(name)
    ).exists():
        raise Invalid(f"{name} is an auditor, and no request can be assigned to an auditor.")
    what = "program" if is_program else "person"
    hint = suggest(name[:150], sorted(known))
    raise Invalid(f"The team {team.slug} has no {what} named {name[:150]!r}. {hint}")


def _state(group: Group) -> dict[str, object]:
    return {"members": [each.username for each in group.members], "program": group.program_name}


def _record_change(by: By, group: Group, before: dict[str, object] | None) -> None:
    now = _state(group)
    if before is None:
        _record(by, Action.GROUP_ADDED, group, now)
    elif now != before:
        _record(by, Action.GROUP_CHANGED, group, {**now, "was": before})


def _record(by: By, what: Action, group: Group, detail: dict[str, object]) -> None:
    about = {"team": group.team.slug, "subject": f"group:{group.name}"}
    record(actor_of(by), what, **about, detail={"name": group.name, **detail})
