import re
import uuid

import pytest

from reviewhub.accounts import actions as accounts
from reviewhub.accounts.models import Role, User
from reviewhub.approvals import listing, routing
from reviewhub.approvals.access import counts_as_starter
from reviewhub.approvals.actions import decide
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.integrations.aap import actions as aap
from reviewhub.integrations.aap import protocol
from reviewhub.integrations.outside import actions as outside
from reviewhub.refusals import Forbidden, Invalid
from reviewhub.testing import call
from tests.runner.conftest import ops


def propose(program, key):
    return outside.propose(program, outside.Submission("aap", key, key, "one", "push", {}, 60))[0]


def test_an_owner_counts_as_the_starter_of_a_programs_work(
    inline, client, team, team_admin, reviewer, lead, program, stranger, push
):
    for owner in (stranger, program):
        with pytest.raises(Invalid):
            accounts.set_owner(team_admin, program, owner)
    client.force_login(team_admin)
    form = {"owner": reviewer.pk, "is_active": "on"}
    client.post(f"/admin/accounts/user/{program.pk}/change/", form)
    program.refresh_from_db()
    first = propose(program, "1").request
    assert counts_as_starter(first, reviewer.pk)
    decide(reviewer, first, "allow_session")
    assert propose(program, "2").allowed

    accounts.update_team(team_admin, team, allow_self_approval=False)
    assert propose(program, "3").pending  # the owner's grant no longer covers it
    for behalf in (None, "team-admin"):
        inline.start(program, ops(push), "go", [call(push, service="a")], on_behalf_of=behalf)
    pending = ApprovalRequest.objects.filter(status="pending")
    for request in pending:
        with pytest.raises(Forbidden, match="a program that they own"):
            decide(reviewer, request, "allow_once")
        assert reviewer not in routing.told_about(request)
    allowable = [listing.in_view(pending, each, "allowable").count() for each in (reviewer, lead)]
    assert allowable == [0, 3]


@pytest.mark.sqlite
def test_the_connect_page_asks_who_owns_a_program(client, team, team_admin, reviewer, stranger):
    def create(name, **owner):
        reply = client.post("/connect/token/", {"team": team.slug, "name": name, **owner})
        return reply.status_code, User.objects.filter(programs__username=name).first()

    client.force_login(team_admin)
    offered = re.findall(r'<option value="(.*?)"( selected)?', client.get("/connect/").text)
    assert offered == [("team-admin", " selected"), ("reviewer", ""), ("", "")]
    assert create("a") == create("b", owner="") == (200, None)
    for owner, status in [("team-admin", 200), ("reviewer", 422), ("team-admin", 200), ("", 200)]:
        assert create("a", owner=owner) == (status, team_admin)
    assert create("c", owner="stranger") == create("c", owner="\0") == (422, None)
    assert not User.objects.filter(username="c").exists()


@pytest.mark.sqlite
def test_a_provisioner_may_name_an_instances_owner(team, team_admin, reviewer, stranger):
    def setup(**body):
        return protocol.read(protocol.Setup, body)

    def provision(**body):
        return aap.provision(team_admin, team, uuid.uuid4(), setup(**body))[0]

    def owner_of(instance):
        return User.objects.get(pk=instance.program_id).owner

    assert owner_of(provision()) is None
    owned = provision(owner="reviewer")
    assert owner_of(aap.update(team_admin, owned, setup(instance_name="new"))) == reviewer
    assert owner_of(aap.update(team_admin, owned, setup(owner=None))) is None
    with pytest.raises(Invalid, match="has no reviewer, lead or admin named 'stranger'"):
        provision(owner="stranger")


def test_someone_made_an_auditor_drops_out_of_the_work(client, team, team_admin, reviewer, program):
    group = accounts.set_group(team_admin, team, "on-call", ["reviewer"])
    decide(reviewer, propose(program, "1").request, "allow_session")
    accounts.set_role(team_admin, reviewer, team, Role.AUDITOR)
    request = propose(program, "2").request
    assert (routing.told_about(request), list(group.members)) == ([team_admin], [])
    with pytest.raises(Forbidden):
        decide(reviewer, request, "deny")
    with pytest.raises(Invalid, match="is an auditor"):
        accounts.set_group(team_admin, team, "on-call", ["reviewer"])
    client.force_login(reviewer)
    for path in ("/", "/threads/", "/threads/-/new/", "/threads/-/sessions/", "/grants/"):
        landed = client.get(path, follow=True)
        assert landed.redirect_chain == [("/audit/", 302)]
    assert re.findall(r'data-section="(\S+)"', landed.text) == ["audit"]
