"""The people who are looking at pages, with their roles. Any number are loaded in one query."""

from collections.abc import Collection
from dataclasses import dataclass, field

from reviewhub.accounts.models import Role, Team, User
from reviewhub.core import db

_PEOPLE = (
    User.objects.filter(is_active=True, is_program=False)
    .order_by()
    .values_list(
        *("pk", "username", "password", "session_version", "is_superuser"),
        *("memberships__team", "memberships__role"),
    )
)
_ROLES = {role.value: role for role in Role.REVIEWER.held_by}


@dataclass
class Reader:
    """A signed-in person, as far as a page needs to know them."""

    id: int
    name: str
    # The password's hash and the session version: a change to either ends their sessions.
    credentials: tuple[str, int] = field(default=("", 0), repr=False)
    superuser: bool = False
    roles: dict[int, Role] = field(default_factory=dict)  # by team id
    # Apart from `roles`, whose teams' requests and threads the reader may see.
    auditor_of: set[int] = field(default_factory=set)

    def holds(self, role: Role, team: int) -> bool:
        held = self.roles.get(team, Role.AUDITOR if team in self.auditor_of else None)
        return held in role.held_by

    def holds_anywhere(self, role: Role) -> bool:
        teams = (*self.roles, *self.auditor_of)
        return self.superuser or any(self.holds(role, team) for team in teams)

    @property
    def only_audits(self) -> bool:
        return bool(self.auditor_of) and not self.roles

    def has_lost(self, before: "Reader") -> bool:
        """Whether any right has been taken away since `before`."""
        return not all(self.holds(role, team) for team, role in before.roles.items())


def load_readers(ids: Collection[int]) -> dict[int, Reader]:
    """Those of the accounts that are active people."""
    found: dict[int, Reader] = {}
    people = _PEOPLE.filter(pk__in=db.value_list(ids, "bigint"))
    for pk, name, password, version, superuser, team, role in people:
        if pk not in found:
            found[pk] = Reader(pk, name, (password, version), superuser)
        if role in _ROLES:
            found[pk].roles[team] = _ROLES[role]
        elif role == Role.AUDITOR:
            found[pk].auditor_of.add(team)
    if superusers := [reader for reader in found.values() if reader.superuser]:
        everywhere = dict.fromkeys(Team.objects.values_list("pk", flat=True), Role.ADMIN)
        for reader in superusers:
            reader.roles = everywhere
    return found


def reader_of(user: User) -> Reader:
    return load_readers([user.pk]).get(user.pk) or Reader(user.pk, user.get_username())
