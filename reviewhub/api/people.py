"""Groups, and who is away: what an on-call tool needs to set."""

from datetime import date
from typing import Annotated, Any

from ninja import Query, Router, Status
from pydantic import BaseModel, BeforeValidator, Field
from pydantic_core import PydanticCustomError

from reviewhub.accounts import access, actions
from reviewhub.accounts.models import Group, Team, User
from reviewhub.api.common import Body, Caller, Listing, Paging, answers, listing
from reviewhub.refusals import NotFound
from reviewhub.runtime.basics.codec import column_text

router = Router(tags=["people"])


def _read_day(value: Any) -> Any:
    """JSON has no dates, and pydantic's lenient reading would take a number for one."""
    try:
        return date.fromisoformat(value) if type(value) is str else value
    except ValueError:
        raise PydanticCustomError("day", "Write a real date, like 2030-01-31") from None


Day = Annotated[date, BeforeValidator(_read_day)]


class GroupOut(BaseModel):
    name: str
    team: str
    members: list[str]
    program: str | None = Field(description="The program that may set its members.")


class GroupIn(Body):
    members: list[str] = Field(max_length=1000, description="Usernames: all of them.")
    program: str | None = Field(None, description="Left out, it stays as it is. Null for none.")


class AwayOut(BaseModel):
    username: str
    until: date | None = Field(description="The last day away. Null if they are not away.")


class AwayIn(Body):
    until: Day | None = Field(description="The last day away, in their time zone. Null for back.")


def show_group(group: Group) -> dict[str, Any]:
    return {
        "name": group.name,
        "team": group.team.slug,
        "members": [each.username for each in group.members],
        "program": group.program_name or None,
    }


def show_away(user: User) -> dict[str, Any]:
    return {"username": user.username, "until": user.away_until if user.is_away else None}


@router.get("/teams/{team}/groups", response=answers(Listing[GroupOut]))
def list_groups(request: Caller, team: str, paging: Query[Paging]) -> Any:
    """Oldest first."""
    return listing(_team(request, team).groups.all(), paging, show_group)


@router.get("/teams/{team}/groups/{name}", response=answers(GroupOut))
def get_group(request: Caller, team: str, name: str) -> Any:
    return show_group(_group(request, team, name))


@router.put("/teams/{team}/groups/{name}", response=answers(GroupOut))
def set_group(request: Caller, team: str, name: str, body: GroupIn) -> Any:
    """Makes the group if it is new. Sending the same again changes nothing."""
    program = (body.program or "") if "program" in body.model_fields_set else None
    given = _team(request, team), column_text(name), body.members
    return show_group(actions.set_group(request.auth, *given, program=program))


@router.delete("/teams/{team}/groups/{name}", response=answers(None, 204))
def delete_group(request: Caller, team: str, name: str) -> Any:
    actions.delete_group(request.auth, _group(request, team, name))
    return Status(204, None)


@router.get("/people/{username}/away", response=answers(AwayOut))
def get_away(request: Caller, username: str) -> Any:
    return show_away(_colleague(request, username))


@router.put("/people/{username}/away", response=answers(AwayOut))
def set_away(request: Caller, username: str, body: AwayIn) -> Any:
    """For the person, or an admin of every team that they are in."""
    return show_away(actions.set_away(request.auth, _colleague(request, username), body.until))


def _team(request: Caller, slug: str) -> Team:
    for team in access.teams_worked_in(request.auth).filter(slug=column_text(slug)):
        return team
    raise NotFound(f"You work in no team {slug[:50]!r}.")


def _group(request: Caller, team: str, name: str) -> Group:
    for group in _team(request, team).groups.filter(name=column_text(name).lower()):
        return group
    raise NotFound(f"The team {team} has no group {name[:50]!r}.")


def _colleague(request: Caller, username: str) -> User:
    teams = access.teams_worked_in(request.auth)
    people = User.objects.filter(is_program=False, username__iexact=column_text(username))
    for user in people:
        if user == request.auth or user.memberships.filter(team__in=teams).exists():
            return user
    raise NotFound(f"Nobody in your teams is named {username[:150]!r}.")
