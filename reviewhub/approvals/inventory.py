"""The people and groups that a rule may name."""

from reviewhub.accounts.models import Group, Membership, Team, User
from reviewhub.approvals import known_tools
from reviewhub.runtime.gate.rules.inventory import Inventory


@known_tools.source
def add_people(inventory: Inventory) -> None:
    inventory.accounts = set(User.objects.values_list("username", flat=True))
    people = User.objects.filter(is_active=True, is_program=False)
    superusers = set(people.filter(is_superuser=True).values_list("username", flat=True))
    teams = {slug: set(superusers) for slug in Team.objects.values_list("slug", flat=True)}
    working = Membership.objects.working().filter(user__in=people)
    members = working.values_list("team__slug", "user__username")
    for slug, name in (*members, *Group.objects.values_list("team__slug", "name")):
        teams.setdefault(slug, set()).add(name)
    inventory.assignable = teams
