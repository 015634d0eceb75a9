"""The forms for groups and absences, and those that make a token."""

import re
from datetime import timedelta

import pytest

from reviewhub.accounts.models import Group, Token, User


@pytest.fixture
def admin(client, team_admin):
    client.force_login(team_admin)
    return client


@pytest.mark.parametrize(
    ("page", "action"),
    [("/accounts/tokens/", ""), ("/connect/", "token/"), ("/admin/accounts/token/add/", "")],
)
def test_a_reload_makes_no_second_token(admin, program, page, action):
    def filled_in():
        csrf = re.findall(r'name="csrfmiddlewaretoken" value="(\w+)"', admin.get(page).text)[-1]
        fields = {"name": "ci", "days": 7, "team": "default", "user": program.pk}
        return {"csrfmiddlewaretoken": csrf, **fields}

    sent = filled_in()
    secret = re.search(r"rh_[\w-]{43}", admin.post(page + action, sent).text)[0]
    again = admin.post(page + action, sent, follow=True)
    assert ("no other was made" in again.text, secret in again.text) == (True, False)
    assert Token.objects.count() == 1
    assert secret not in str([*Token.objects.values(), dict(admin.session), admin.cookies])
    admin.post(page + action, filled_in())
    assert Token.objects.count() == 2


def test_groups_in_the_admin(admin, team, reviewer, lead, program, stranger):
    add, fields = "/admin/accounts/group/add/", {"team": team.pk, "people": [reviewer.pk]}
    assert "stranger" not in admin.get(add).text
    assert f'<option value="{team.pk}" selected>' in admin.get(add).text
    assert "That is a username" in admin.post(add, {**fields, "name": "Lead"}).text
    admin.post(add, {**fields, "name": "On-Call", "set_by": program.pk})
    group = Group.objects.get()
    assert (group.name, list(group.members), group.program_name) == (
        "on-call",
        [reviewer],
        "program",
    )
    assert "already exists" in admin.post(add, {**fields, "name": "on-call", "people": []}).text
    admin.post(f"/admin/accounts/group/{group.pk}/change/", {"people": [lead.pk]})
    assert (list(group.members), Group.objects.get().program) == ([lead], None)
    admin.post(f"/admin/accounts/membership/{lead.memberships.get().pk}/delete/", {"post": "yes"})
    assert list(group.members) == []
    admin.post(f"/admin/accounts/group/{group.pk}/delete/", {"post": "yes"})
    assert not Group.objects.exists()


def test_away_on_the_profile_and_in_the_admin(admin, team_admin, reviewer):
    today, yesterday = reviewer.today, reviewer.today - timedelta(days=1)
    forms = {
        team_admin: "/accounts/profile/",
        reviewer: f"/admin/accounts/user/{reviewer.pk}/change/",
    }
    for user, page in forms.items():
        row = User.objects.filter(pk=user.pk)
        row.update(away_until=yesterday)
        assert str(yesterday) not in admin.get(page).text
        assert "has passed" in admin.post(page, {"away_until": yesterday, "is_active": "on"}).text
        admin.post(page, {"away_until": today, "is_active": "on"})
        assert row.get().is_away and f'value="{today}"' in admin.get(page).text
        admin.post(page, {"away_until": "", "is_active": "on"})
        assert not row.get().is_away
