"""The inbox's listing, groups and absences over REST."""

from datetime import timedelta

import pytest

from reviewhub.accounts.actions import add_person, remove_member
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.refusals import Invalid
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.testing import call
from tests.approvals.conftest import add_rule, events
from tests.runner.conftest import ops, told
from tests.support.people import member

GROUP = "/teams/default/groups/on-call"


def test_views_orders_and_words_page_by_cursor(api, inline, reviewer, lead, push):
    add_rule("ask", 'args.service == "Hotfix É"', deadline=1800, assign="lead")
    names = ["a", "b", "c", "Hotfix É", "d"]
    turns = [[call("push", service=name) for name in names], "done"]
    thread = inline.start(reviewer, ops(push), "deploy", model=turns)

    def services(user, query):
        found, cursor = [], ""
        while cursor is not None:
            page = api(user, f"GET /requests?limit=2&{query}{cursor}")[1]
            found += [each["arguments"]["service"] for each in page["items"]]
            cursor = page["next"] and f"&cursor={page['next']}"
        return found

    assert services(lead, "view=allowable") == names
    assert services(lead, "order=urgency&view=unclaimed") == ["Hotfix É", "a", "b", "c", "d"]
    assert services(lead, "view=mine") == services(reviewer, "search=%C3%A9+DEPLOY") == ["Hotfix É"]
    assert services(reviewer, "view=mine") == []
    assert api(lead, "GET /requests?view=theirs")[0] == 422
    assert api(lead, "GET /requests?order=urgency&cursor=999999")[0] == 422
    first, second = (f"POST /requests/{r.public_id}/decision" for r in inline.pending(thread)[:2])
    allowed = api(lead, first, {"decision": "allow_once", "note": "Once."})[1]
    assert (allowed["note_to_agent"], allowed["note"], allowed["assigned"]) == ("Once.", None, [])
    inline.run()
    assert api(lead, second, {"decision": "deny", "stop": True})[1]["stopped"]
    assert (inline.status(thread), told(inline, thread)[0][:8]) == ("cancelled", "pushed a")
    assert not ApprovalRequest.objects.filter(status="pending")


def test_an_on_call_tool_sets_the_group_that_it_was_given(api, team, team_admin, reviewer, program):
    pager = member("pager", team, "program")
    assert api(pager, f"PUT {GROUP}", {"members": []})[0] == 403
    assert api(team_admin, f"PUT {GROUP}", {"members": [], "program": "pager"})[0] == 200
    group = {"name": "on-call", "team": "default", "members": ["reviewer"], "program": "pager"}
    for _ in range(2):
        assert api(pager, f"PUT {GROUP}", {"members": ["Reviewer", "reviewer"]}) == (200, group)
    assert api(reviewer, "GET /teams/default/groups")[1]["items"] == [group]
    for other in (program, reviewer):
        assert api(other, f"PUT {GROUP}", {"members": []})[0] == 403
    assert api(pager, f"PUT {GROUP}", {"members": [], "program": "program"})[0] == 403
    assert api(pager, f"DELETE {GROUP}")[0] == 403
    remove_member(team_admin, reviewer, team)
    assert api(pager, f"GET {GROUP}")[1]["members"] == []
    assert [api(team_admin, f"DELETE {GROUP}")[0] for _ in range(2)] == [204, 404]
    assert [(e.action, e.actor_name, e.data["members"]) for e in events("group.")] == [
        ("group.added", "team-admin", []),
        ("group.changed", "pager", ["reviewer"]),
        ("group.changed", "team-admin", []),
        ("group.deleted", "team-admin", []),
    ]


@pytest.mark.parametrize(
    ("name", "members", "problem"),
    [
        ("Reviewer", [], "is a username"),
        ("on%20call", [], "a-z, 0-9"),
        ("a%00", [], "a-z, 0-9"),
        ("g", ["reviewr"], "Did you mean 'reviewer'"),
        ("g", ["stranger"], "no person named"),
        ("g", ["program"], "no person named"),
        ("g", ["\0\ud800"], "no person named"),
    ],
)
def test_a_bad_group_is_refused(
    api, team_admin, reviewer, stranger, program, name, members, problem
):
    status, body = api(team_admin, f"PUT /teams/default/groups/{name}", {"members": members})
    assert (status, problem in body["message"], events("group.")) == (422, True, [])
    assert api(stranger, "GET /teams/default/groups")[0] == 404


def test_no_account_takes_a_groups_name(api, team, team_admin):
    api(team_admin, f"PUT {GROUP}", {"members": []})
    with pytest.raises(Invalid, match="name of a group"):
        add_person(COMMAND_LINE, "On-Call", team=team)


def test_away_until_a_date(api, reviewer, lead, team_admin, stranger):
    route, today = "/people/reviewer/away", reviewer.today
    away = {"username": "reviewer", "until": str(today)}
    for _ in range(2):
        assert api(reviewer, f"PUT {route}", {"until": str(today)}) == (200, away)
    assert api(lead, f"GET {route}") == (200, away)
    assert [api(who, f"PUT {route}", {"until": None})[0] for who in (lead, stranger)] == [403, 404]
    for bad in (str(today - timedelta(days=1)), "Monday", 20301231, "2030-02-30"):
        assert api(reviewer, f"PUT {route}", {"until": bad})[0] == 422
    assert api(team_admin, f"PUT {route}", {"until": None})[1]["until"] is None
    assert [event.action for event in events("user.")] == ["user.away", "user.back"]
