from datetime import timedelta

import pytest
from django.contrib.auth.models import AnonymousUser
from django.utils import timezone

from reviewhub.accounts import access, actions, tokens
from reviewhub.accounts.models import WORKING_ROLES, Membership, Role, Token, User
from reviewhub.accounts.signals import user_deactivated
from reviewhub.audit.models import AuditEvent
from reviewhub.refusals import Conflict, Forbidden, Invalid
from reviewhub.runtime.basics.actors import CLOCK, COMMAND_LINE
from tests.support.people import PASSWORD, token_for


def test_each_role_holds_those_below_it_in_its_own_team_only(
    team, other_team, program, reviewer, lead, team_admin
):
    for rank, user in enumerate([program, reviewer, lead, team_admin]):
        for needed, role in enumerate(WORKING_ROLES):
            assert access.holds(user, team, role) == (rank >= needed)
            assert list(access.teams_of(user, role)) == [team] * (rank >= needed)
            assert not access.holds(user, other_team, role)


def test_a_superuser_is_an_admin_everywhere_and_a_visitor_nowhere(superuser, team, other_team):
    assert access.role_in(superuser, other_team) == Role.ADMIN
    assert list(access.teams_of(superuser, Role.ADMIN)) == [team, other_team]
    assert access.role_in(AnonymousUser(), team) is None
    assert not access.teams_of(AnonymousUser())


def test_a_stale_user_object_carries_no_rights(superuser, team):
    User.objects.update(is_active=False)
    assert not access.teams_of(superuser)
    with pytest.raises(Forbidden, match="lead role in the team default"):
        access.require(superuser, team, Role.LEAD)


def test_a_program_stays_a_program_whatever_its_rows_say(program, team):
    Membership.objects.update(role=Role.ADMIN)
    User.objects.update(is_superuser=True)
    assert access.role_in(program, team) == Role.PROGRAM
    assert not access.teams_of(program)


def test_a_token_is_kept_only_as_a_digest(reviewer):
    raw = actions.issue_token(reviewer, reviewer, "ci")
    assert tokens.authenticate(raw) == reviewer
    assert Token.objects.get().last_used_at
    assert raw not in str([*Token.objects.values(), *AuditEvent.objects.values()])


@pytest.mark.parametrize("raw", ["", "rh_", "\0", "\ud800", "x" * 10_000])
def test_rubbish_is_no_token(reviewer, raw):
    token_for(reviewer)
    assert tokens.authenticate(raw) is None


def test_an_expired_token_stops_working(reviewer):
    raw = token_for(reviewer)
    Token.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert tokens.authenticate(raw) is None


def test_an_admin_cannot_make_a_token_in_another_persons_name(superuser, reviewer):
    with pytest.raises(Forbidden):
        actions.issue_token(superuser, reviewer, "borrowed")


def test_deactivating_revokes_tokens_for_good_and_tells_other_layers(team_admin, reviewer, trail):
    raw, heard = token_for(reviewer), []

    def hear(user, actor, **_):
        heard.append((user, actor))

    user_deactivated.connect(hear)
    actions.deactivate(team_admin, reviewer)
    user_deactivated.disconnect(hear)
    with pytest.raises(Conflict):
        actions.issue_token(COMMAND_LINE, reviewer, "late")
    actions.reactivate(team_admin, reviewer)

    assert tokens.authenticate(raw) is None
    assert heard == [(reviewer, team_admin.actor)]
    assert trail() == ["user.deactivated", "token.revoked", "user.reactivated"]
    assert AuditEvent.objects.get(action="user.deactivated").subject == f"user:{reviewer.pk}"


def test_nobody_locks_themselves_out(superuser):
    with pytest.raises(Invalid):
        actions.deactivate(superuser, superuser)
    with pytest.raises(Invalid):
        actions.set_superuser(superuser, superuser, False)


def test_only_an_admin_changes_other_accounts(lead, stranger, program, reviewer, team, trail):
    token_for(reviewer)
    for by in (lead, stranger, program, CLOCK):
        for action, *arguments in [
            (actions.set_role, reviewer, team, Role.ADMIN),
            (actions.remove_member, reviewer, team),
            (actions.set_password, reviewer, PASSWORD),
            (actions.set_superuser, reviewer, True),
            (actions.update_profile, reviewer),
            (actions.deactivate, reviewer),
            (actions.reactivate, reviewer),
            (actions.unlock, reviewer),
            (actions.issue_token, reviewer, "theirs"),
            (actions.revoke_token, Token.objects.get()),
            (actions.update_team, team),
            (actions.create_team, "new"),
        ]:
            with pytest.raises(Forbidden):
                action(by, *arguments)
    assert trail() == []


def test_an_event_about_a_person_reaches_each_of_their_teams(reviewer, other_team):
    Membership.objects.create(user=reviewer, team=other_team)
    actions.update_profile(reviewer, reviewer, timezone="Asia/Tokyo")
    assert sorted(AuditEvent.objects.values_list("team", flat=True)) == ["default", "other"]
