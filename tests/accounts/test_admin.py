import re

import pytest

from reviewhub.accounts import access, tokens
from reviewhub.accounts.models import Membership, Role, Team, Token, User
from tests.support.people import PASSWORD, token_for

ROOT = "/admin/accounts"


@pytest.fixture
def admin(client, team_admin):
    client.force_login(team_admin)
    return client


def edit(client, user, **fields):
    form = {"email": user.email, "is_active": "on", **fields}
    return client.post(f"{ROOT}/user/{user.pk}/change/", form)


def test_the_admin_site_has_no_sign_in_of_its_own(client, team_admin, lead, trail):
    tried = client.post("/admin/login/", {"username": "team-admin", "password": PASSWORD})
    assert tried.url == "/accounts/login/?next=/admin/"
    client.force_login(lead)
    assert client.get("/admin/", follow=True).status_code == 403
    client.force_login(team_admin)
    assert client.get("/admin/password_change/").url == "/accounts/password/"
    client.post("/admin/logout/")
    assert trail() == ["user.signed_out"]


def test_no_page_goes_round_the_trail(client, superuser, reviewer):
    client.force_login(superuser)
    for page in (
        "auth/group",
        "socialaccount/socialapp",
        "account/emailaddress",
        "mfa/authenticator",
    ):
        assert client.get(f"/admin/{page}/").status_code == 404
    assert client.post(f"{ROOT}/user/{reviewer.pk}/delete/", {"post": "yes"}).status_code == 403
    everyone = [membership.pk for membership in Membership.objects.all()]
    bulk = {"action": "delete_selected", "_selected_action": everyone, "post": "yes"}
    client.post(f"{ROOT}/membership/", bulk)
    assert Membership.objects.count() == 2


def test_an_admin_sees_nothing_of_other_teams(admin, reviewer, stranger, program):
    token_for(stranger), token_for(program)
    for model in ("user", "team", "membership", "token"):
        pages = [admin.get(f"{ROOT}/{model}/{tail}").text for tail in ("", "add/")]
        for link in re.findall(rf'href="({ROOT}/{model}/\d+/change/)"', pages[0]):
            page = admin.get(link)
            assert page.status_code == 200
            pages.append(page.text)
        assert len(pages) > 2
        assert not re.search("stranger|>Other<", "".join(pages))
    assert edit(admin, stranger, new_password="taken over now").url == "/admin/"


def test_a_list_cannot_be_filtered_by_password(admin):
    assert admin.get(f"{ROOT}/user/?password__startswith=m").status_code == 400
    assert admin.get(f"{ROOT}/user/?is_active__exact=1").status_code == 200


def test_an_admin_adds_people_to_their_own_team_only(admin, team, other_team, trail):
    form = {"username": "ana", "role": "lead", "new_password": PASSWORD, "is_superuser": "on"}
    assert admin.post(f"{ROOT}/user/add/", {**form, "team": other_team.pk}).status_code == 200
    weak = admin.post(f"{ROOT}/user/add/", {**form, "team": team.pk, "new_password": "123"})
    assert "too short" in weak.text
    admin.post(f"{ROOT}/user/add/", {**form, "team": team.pk})
    ana = User.objects.get(username="ana")
    assert (access.role_in(ana, team), ana.check_password(PASSWORD)) == (Role.LEAD, True)
    assert trail() == ["user.created", "membership.added"]


def test_only_a_superuser_makes_one(admin, team_admin, reviewer, superuser, trail):
    edit(admin, team_admin, is_superuser="on")
    edit(admin, reviewer, is_superuser="on")
    assert trail() == []
    admin.force_login(superuser)
    edit(admin, reviewer, is_superuser="on")
    assert list(User.objects.filter(is_superuser=True)) == [reviewer, superuser]
    assert trail() == ["user.changed"]


def test_sharing_a_team_with_someone_gives_no_hold_on_their_account(
    admin, team, stranger, superuser
):
    Membership.objects.create(user=stranger, team=team)
    for user in (stranger, superuser):
        assert "in other" not in admin.get(f"{ROOT}/user/{user.pk}/change/").text
        assert edit(admin, user, new_password="taken over now").status_code == 403


def test_changes_to_a_person_are_audited(admin, reviewer, trail):
    edit(admin, reviewer, email="new@example.com", new_password="a longer sentence", is_active="")
    assert trail() == ["user.changed", "user.password_changed", "user.deactivated"]


def test_a_refusal_is_shown_and_undoes_the_whole_form(admin, team_admin, trail):
    refused = edit(admin, team_admin, email="new@example.com", is_active="")
    assert "cannot deactivate yourself" in admin.get(refused.url).text
    assert (User.objects.get().email, trail()) == (team_admin.email, [])


def test_roles_are_changed_and_removed_with_an_event(admin, reviewer, team, trail):
    page = f"{ROOT}/membership/{reviewer.memberships.get().pk}"
    admin.post(f"{page}/change/", {"role": "lead"})
    assert access.role_in(reviewer, team) == Role.LEAD
    admin.post(f"{page}/delete/", {"post": "yes"})
    assert access.role_in(reviewer, team) is None
    assert trail() == ["membership.changed", "membership.removed"]


def test_a_teams_settings_change_and_its_slug_does_not(admin, team, superuser, trail):
    form = {"slug": "new", "name": "New", "grant_hours": 2}
    admin.post(f"{ROOT}/team/{team.pk}/change/", form)
    assert Team.objects.values_list("slug", "allow_self_approval").get() == ("default", False)
    assert admin.post(f"{ROOT}/team/add/", form).status_code == 403
    admin.force_login(superuser)
    admin.post(f"{ROOT}/team/add/", form)
    assert trail() == ["team.changed", "team.created"]


def test_an_admin_issues_and_revokes_a_programs_token(admin, program, reviewer, trail):
    admin.post(f"{ROOT}/token/add/", {"user": reviewer.pk, "name": "borrowed"})
    page = admin.post(f"{ROOT}/token/add/", {"user": program.pk, "name": "ci"})
    assert Token.objects.get().scope == "full"
    raw = re.search(r'value="(rh_\S+)"', page.text)[1]
    assert tokens.authenticate(raw) == program
    admin.post(f"{ROOT}/token/", {"action": "revoke", "_selected_action": Token.objects.get().pk})
    assert tokens.authenticate(raw) is None
    assert trail() == ["token.issued", "token.revoked"]
