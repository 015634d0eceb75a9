"""A provisioner is an admin, and manages the instances of the teams that they administer."""

import uuid

from reviewhub.accounts import access
from reviewhub.accounts.models import Role, Team, User
from reviewhub.integrations.aap.models import Instance
from reviewhub.refusals import Forbidden, Invalid, NotFound


def teams_for(user: User, slug: str = "") -> dict[str, Team]:
    teams = access.teams_of(user, Role.ADMIN)
    if found := {team.slug: team for team in teams if slug in ("", team.slug)}:
        return found
    whose = f"the team {slug}" if slug else "a team"
    raise Forbidden(f"Managing instances needs the token of an admin of {whose}.")


def team_for(user: User, slug: str = "") -> Team:
    teams = teams_for(user, slug)
    if len(teams) > 1 and "default" not in teams:
        raise Invalid("You are an admin of several teams. Use the base URL /api/aap/teams/SLUG.")
    return teams.get("default") or teams.popitem()[1]


def instance_for(user: User, public_id: str, slug: str = "", *, deleted: bool = False) -> Instance:
    instances = Instance.objects.filter(team__in=teams_for(user, slug).values())
    instances = instances.select_related("team", "program", "endpoint")
    try:
        return (instances if deleted else instances.filter(deleted_at=None)).get(
            public_id=uuid.UUID(public_id)
        )
    except (ValueError, Instance.DoesNotExist):
        raise NotFound("Your teams have no instance with that id.") from None
