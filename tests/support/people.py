"""Two teams, and someone in each role. Everybody's password is PASSWORD."""

from functools import cache

import pytest
from django.contrib.auth.hashers import make_password

from reviewhub.accounts import tokens
from reviewhub.accounts.models import Membership, Role, Team, Token, User

PASSWORD = "correct horse battery"


@cache
def _hashed():
    return make_password(PASSWORD)


def member(name, team, role=Role.REVIEWER, **fields):
    """An account made without an audit event, so that a test's trail starts empty."""
    if role == Role.PROGRAM:
        fields = {"is_program": True, "password": make_password(None), **fields}
    else:
        fields = {"email": f"{name}@example.com", "password": _hashed(), **fields}
    user = User.objects.create(username=name, **fields)
    Membership.objects.create(user=user, team=team, role=role)
    return user


def token_for(user, **fields):
    raw = tokens.generate()
    Token.objects.create(
        user=user, name="test", prefix=raw[:8], digest=tokens.digest(raw), **fields
    )
    return raw


@pytest.fixture
def team(db):
    return Team.objects.create(slug="default", name="Default")


@pytest.fixture
def other_team(db):
    return Team.objects.create(slug="other", name="Other")


@pytest.fixture
def reviewer(team):
    return member("reviewer", team)


@pytest.fixture
def second_reviewer(team):
    return member("second", team)


@pytest.fixture
def lead(team):
    return member("lead", team, Role.LEAD)


@pytest.fixture
def auditor(team):
    return member("auditor", team, Role.AUDITOR)


@pytest.fixture
def team_admin(team):
    return member("team-admin", team, Role.ADMIN)


@pytest.fixture
def superuser(team):
    return member("root", team, Role.ADMIN, is_superuser=True)


@pytest.fixture
def stranger(other_team):
    return member("stranger", other_team, Role.LEAD)


@pytest.fixture
def program(team):
    return member("program", team, Role.PROGRAM)
