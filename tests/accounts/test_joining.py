"""Joining a team, leaving it, and being cut off from it."""

import re

import pytest
from django.contrib.auth import get_user
from django.test import Client

from reviewhub.accounts import access, actions
from reviewhub.accounts.models import Invitation, Membership, Role, User
from reviewhub.refusals import Conflict, Forbidden, Invalid
from tests.notifications.action_arguments import for_devices_and_slack
from tests.support.people import member

ROOT = "/admin/accounts"


def signed_in(user):
    client = Client()
    client.force_login(user)
    return client


def test_an_admin_has_no_hold_on_an_account_until_its_owner_accepts(team_admin, team, lead, trail):
    loner, admin = User.objects.create_user("loner"), signed_in(team_admin)
    with pytest.raises(Forbidden, match="Invite them"):
        actions.set_role(team_admin, loner, team, Role.REVIEWER)
    for page, role in (("invitation", "admin"), ("invitation", "auditor"), ("membership", "lead")):
        form = {"user": " \uff4coner ", "team": team.pk, "role": role}
        assert "Invited loner" in admin.post(f"{ROOT}/{page}/add/", form, follow=True).text
    with pytest.raises(Forbidden):
        actions.set_password(team_admin, loner, "taken over now")
    answer = f"/accounts/invitations/{Invitation.objects.get().pk}/"
    assert admin.post(answer, {"do": "accept"}).status_code == 404
    own = signed_in(loner)
    assert answer in own.get("/accounts/profile/").text
    own.post(answer, {"do": "accept"})
    assert (access.role_in(loner, team), Invitation.objects.count()) == (Role.LEAD, 0)
    assert trail() == [*["invitation.sent"] * 3, "membership.added"]


def test_a_superuser_needs_no_consent_and_a_program_cannot_give_it(
    superuser, team_admin, team, stranger, program
):
    form = {"user": "stranger", "team": team.pk, "role": "auditor"}
    signed_in(superuser).post(f"{ROOT}/membership/add/", form)
    assert access.role_in(stranger, team) == Role.AUDITOR
    actions.remove_member(superuser, program, team)
    for attempt in (actions.set_role, actions.invite):
        with pytest.raises((Forbidden, Invalid)):
            attempt(team_admin, program, team, Role.PROGRAM)


def test_the_ways_in_which_an_invitation_ends(team_admin, team, stranger, other_team, trail):
    def invited():
        return actions.invite(team_admin, stranger, team, Role.ADMIN)

    signed_in(stranger).post(f"/accounts/invitations/{invited().pk}/", {"do": "decline"})
    signed_in(team_admin).post(f"{ROOT}/invitation/{invited().pk}/delete/", {"post": "yes"})
    their_admin = member("their-admin", other_team, Role.ADMIN)
    invited(), actions.set_password(their_admin, stranger, "known to the admin")
    invited(), actions.update_profile(their_admin, stranger, email="admin@example.com")
    endings = [each[11:] for each in trail() if each.startswith("invitation.")][1::2]
    assert endings == ["declined", "withdrawn", "withdrawn", "withdrawn"]
    last = invited()
    Membership.objects.filter(user=team_admin).delete()
    with pytest.raises(Conflict, match="no longer an admin"):
        actions.accept_invitation(stranger, last)


def test_an_admin_can_always_cut_off_a_member(team_admin, team, other_team, reviewer, lead):
    actions.invite(member("other", other_team, Role.ADMIN), reviewer, other_team, Role.LEAD)
    Membership.objects.create(user=lead, team=other_team)
    form = {"action": "cut_off", "_selected_action": [reviewer.pk, lead.pk]}
    page = signed_in(team_admin).post(f"{ROOT}/user/", form, follow=True)
    assert "Removed lead from your teams. They stay in others. Deactivated reviewer." in page.text
    assert [list(access.teams_of(each)) for each in (reviewer, lead)] == [[], [other_team]]


@pytest.mark.parametrize(("page", "form"), [("change", {"role": "lead"}), ("delete", {"post": 1})])
def test_the_last_admin_cannot_step_down_and_another_lands_well(team_admin, team, page, form):
    admin = signed_in(team_admin)
    url = f"{ROOT}/membership/{team_admin.memberships.get().pk}/{page}/"
    successor = member("successor", team, Role.ADMIN, is_active=False)
    assert "You are the last admin" in admin.post(url, form, follow=True).text
    actions.reactivate(team_admin, successor)
    landed = admin.post(url, form, follow=True)
    assert (landed.redirect_chain, landed.status_code) == ([("/", 302)], 200)
    assert "successfully" in landed.text
    assert "&lt;a" not in landed.text


def test_a_form_that_was_left_open_undoes_no_other_admins_change(team_admin, reviewer):
    def stamps(page):
        return {"shown": re.search(r'name="shown" value="(.+?)"', page.text)[1]}

    admin, url = signed_in(team_admin), f"{ROOT}/user/{reviewer.pk}/change/"
    form = {"is_active": "on", "email": reviewer.email, "first_name": "Typed"}
    opened = admin.get(url)
    actions.deactivate(team_admin, reviewer)
    refused = admin.post(url, form | stamps(opened))
    assert list(refused.context["adminform"].form.errors) == ["is_active"]
    assert 'value="Typed"' in refused.text and not User.objects.get(pk=reviewer.pk).is_active
    assert admin.post(url, form | stamps(refused)).status_code == 302
    assert User.objects.filter(first_name="Typed", is_active=True)


def test_reactivating_revives_no_session_and_no_pushes(team_admin, reviewer):
    old = signed_in(reviewer)
    for_devices_and_slack(reviewer)["remove_device"]()
    actions.deactivate(team_admin, reviewer)
    actions.reactivate(team_admin, reviewer)
    assert (get_user(old).is_anonymous, reviewer.devices.count()) == (True, 0)
    assert get_user(signed_in(reviewer)) == reviewer
