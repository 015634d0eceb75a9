import csv

from django.utils import timezone

from reviewhub.accounts import actions
from reviewhub.accounts.models import Membership, Token, User
from reviewhub.audit.models import AuditEvent
from tests.support.people import member, token_for


def test_the_review_shows_who_reaches_the_audited_teams_and_no_more(
    client, auditor, team, other_team, team_admin, program, stranger
):
    member("root", other_team, is_superuser=True)
    Membership.objects.create(user=team_admin, team=other_team)
    actions.set_owner(team_admin, program, team_admin)
    actions.add_second_factor(team_admin, "A" * 32)
    actions.invite(team_admin, User.objects.create_user("newcomer"), team, "lead")
    token_for(stranger), token_for(auditor, revoked_at=timezone.now())
    token_for(program, scope="read")
    Token.objects.update(name="=<b>siem")
    client.force_login(auditor)

    page = client.get("/audit/access/").text
    assert [each in page for each in ("=&lt;b&gt;siem", "newcomer", "Superuser")] == [True] * 3
    text = client.get("/audit/access/export/").getvalue().decode("utf-8-sig")
    columns = ("record", "username", "role", "owner", "sign_in", "second_factor", "token", "scope")
    assert [tuple(map(row.get, columns)) for row in csv.DictReader(text.splitlines())] == [
        ("role", "auditor", "auditor", "", "password", "no", "", ""),
        ("role", "program", "program", "team-admin", "", "", "", ""),
        ("token", "program", "", "team-admin", "", "", "'=<b>siem", "read"),
        ("role", "root", "admin", "", "password", "no", "", ""),
        ("role", "team-admin", "admin", "", "password", "yes", "", ""),
        ("invitation", "newcomer", "lead", "", "", "", "", ""),
    ]
    assert [each for each in ("stranger", "in other", ",other,") if each in page + text] == []
    assert AuditEvent.objects.get(action="audit.exported").team == "default"
    for asked, status in {"team=other": 404, "role=x": 422, "team=other&team=default": 422}.items():
        assert client.get(f"/audit/access/export/?{asked}").status_code == status
