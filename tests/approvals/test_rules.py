from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from reviewhub import Denied, tool
from reviewhub.accounts.models import Role, User
from reviewhub.approvals.actions import decide, delete_rule, save_rule
from reviewhub.approvals.chores import keep_deadlines
from reviewhub.approvals.models import ApprovalRequest, Rule
from reviewhub.approvals.policy import policy_for, workspace
from reviewhub.refusals import Conflict, Forbidden, Invalid
from reviewhub.runtime.gate.cards import Terms
from reviewhub.runtime.gate.judge import Proposal
from reviewhub.runtime.gate.rules.ruling import rule_on
from reviewhub.runtime.gate.rules.spec import Spec
from reviewhub.testing import call
from tests.approvals.conftest import ONE_PUSH, add_rule, events, ops
from tests.runner.conftest import told
from tests.runtime.conftest import line
from tests.support.people import member

PUSH = Proposal("push", {"service": "api"}, "medium", read_only=False, asks_by_default=True)


def ruling(team):
    policy = policy_for(team, "ops", "session", (), workspace())
    return rule_on(policy.rules, policy.facts(PUSH))


def test_deny_beats_ask_beats_allow_and_only_rules_that_cover_the_call_count(team, other_team):
    for miss in ({"team": "other"}, {"agent": "mail"}, {"tool": "pull"}, {"enabled": False}):
        add_rule("deny", **miss)
    add_rule("deny", "args.service == 'db'")
    assert ruling(team) is None
    for effect, fields in [("allow", {}), ("ask", {"tool": "a, pu*"}), ("deny", {"team": ""})]:
        add_rule(effect, **fields)
        assert ruling(team).effect == effect


def test_several_ask_rules_combine_to_the_strictest_terms(team):
    add_rule("ask", role="admin", deadline=600)
    two = add_rule("ask", approvals=2, role="lead", message="It is Friday.")
    add_rule("ask", needs_reason=True, deadline=60)
    found = ruling(team)
    assert found.terms == Terms(approvals=2, role="admin", needs_reason=True, deadline=60)
    assert found.author.id == f"{two.pk}@1"
    assert all(word in found.reason for word in ("ask 1", "ask 3", "It is Friday."))


@pytest.mark.parametrize("effect", ["allow", "deny"])
@pytest.mark.parametrize("condition", ["args.missing", "args.user", "int(args.password) > 1"])
def test_a_rule_that_fails_asks_and_says_so(
    inline, reviewer, login, runs, caplog, effect, condition
):
    add_rule("allow")
    add_rule(effect, condition)
    turns = [call(login, user="ann", password="hunter22")]
    (request,) = inline.pending(inline.start(reviewer, ops(login), "go", model=turns))
    assert "could not be checked" in request.note
    assert ("might deny" in request.note) == (effect == "deny")
    assert "allow_session" not in request.offers
    assert not runs
    assert "hunter22" not in request.note + caplog.text


def test_rules_and_halts_cost_a_call_one_query(team, django_assert_num_queries):
    add_rule("allow", "path_inside(args.service, '.')")
    with django_assert_num_queries(1):
        assert ruling(team).effect == "allow"


def test_every_spelling_of_a_denied_file_is_denied(inline, reviewer, runs, settings, tmp_path):
    settings.REVIEWHUB_HOME = tmp_path
    (tmp_path / "workspace").mkdir()
    (tmp_path / "workspace/link").symlink_to(".env")

    @tool(read_only=True)
    def read(path: str) -> None:
        runs.append(path)

    add_rule("deny", "path_matches(args.path, './.env')", message="It holds keys.")
    paths = [".env", "./.env", "a/../.env", f"{tmp_path}/workspace/.env", "link", "notes"]
    turns = [[call(read, path=path) for path in paths], "done"]
    thread = inline.start(reviewer, ops(read), "go", model=turns)
    assert runs == ["notes"]
    assert sum("It holds keys." in text for text in told(inline, thread)) == 5


@pytest.mark.parametrize("passed_by", ["grant", "rule"])
def test_allowing_ls_allows_nothing_joined_to_it(inline, reviewer, runs, passed_by):
    @tool(session_scope=["command"])
    def run(command: str) -> None:
        runs.append(command)

    joined = ["ls && id", "ls; id", "ls | id", "ls\nid", "ls $(id)", "ls > id"]
    turns = [call(run, command="ls"), [call(run, command=each) for each in ["ls", *joined]]]
    if passed_by == "rule":
        add_rule("allow", "shell_only(args.command, 'ls')")
    thread = inline.start(reviewer, ops(run), "go", model=turns)
    if passed_by == "grant":
        inline.decide(reviewer, inline.pending(thread)[0], "allow_session")
    assert runs == ["ls", "ls"]
    assert [request.arguments["command"] for request in inline.pending(thread)] == joined


def test_an_edit_into_a_deny_rule_does_not_run(inline, waiting, reviewer, runs):
    add_rule("deny", "args.service == 'db'")
    inline.decide(reviewer, inline.pending(waiting)[0], arguments={"service": "db"})
    assert (runs, inline.status(waiting)) == ([], "done")
    assert events("call.denied")[0].actor_kind == "rule"


def test_a_deny_rule_added_between_the_yes_and_the_start_stops_the_call(
    inline, waiting, reviewer, runs
):
    decide(reviewer, inline.pending(waiting)[0], "allow_once")
    add_rule("deny", name="freeze")
    inline.run()
    assert not runs
    assert "freeze" in told(inline, waiting)[0]


def test_an_ask_rule_outranks_a_grant(inline, reviewer, push, runs):
    add_rule("ask", "args.service == 'db'")
    turns = [call(push, service="api"), call(push, service="db")]
    thread = inline.start(reviewer, ops(push), "go", model=turns)
    inline.decide(reviewer, inline.pending(thread)[0], "allow_session")
    assert (len(runs), len(inline.pending(thread))) == (1, 1)


def test_five_calls_have_five_authors_and_the_grant_leads_to_its_giver(inline, reviewer, push):
    def guard(state, ctx):
        if ctx.call.arguments["service"] == "hook":
            raise Denied("No.")

    agent = ops(push)
    agent.add_hook("before_tool", guard)
    rule = add_rule("deny", "args.service == 'other'")
    save_rule(
        User.objects.create_superuser("root"),
        replace(rule.spec, condition="args.service == 'rule'"),
        rule,
    )
    add_rule("ask", "args.service == 'clock'", deadline=60)
    turns = [call(push, service=name) for name in ("person", "grant", "rule", "hook", "clock")]
    thread = inline.start(reviewer, agent, "go", model=[*turns, "done"])
    inline.decide(reviewer, inline.pending(thread)[0], "allow_session")
    ApprovalRequest.objects.filter(status="pending").update(expires_at=timezone.now())
    keep_deadlines()
    inline.run()
    settling = ("call.started", "call.denied", "request.expired")
    authors = [event.actor for event in inline.events(thread) if event.action in settling]
    assert [author.kind for author in authors] == ["person", "grant", "rule", "hook", "clock"]
    (given,) = events("grant.given")
    assert (given.subject, given.actor) == (f"grant:{authors[1].id}", reviewer.actor)
    assert authors[2].id == f"{rule.pk}@2"
    assert inline.status(thread) == "done"


def test_two_approvers_are_two_people_and_an_edit_needs_both_again(
    inline, reviewer, second_reviewer, push, runs
):
    add_rule("ask", approvals=2)
    thread = inline.start(reviewer, ops(push), "go", model=ONE_PUSH)
    (first,) = inline.pending(thread)
    inline.decide(reviewer, first)
    with pytest.raises(Conflict, match="someone else"):
        inline.decide(reviewer, first)
    inline.decide(second_reviewer, first, arguments={"service": "db"})
    (second,) = inline.pending(thread)
    assert (second.supersedes, second.arguments["service"]) == (first.public_id, "db")
    inline.decide(second_reviewer, second)
    assert not runs
    inline.decide(reviewer, second)
    assert runs == [("db", 1)]
    assert events("request.allowed")[0].data["approvers"] == ["second", "reviewer"]


def test_an_edit_into_a_two_person_rule_asks_for_two_and_any_denial_wins(
    inline, waiting, reviewer, second_reviewer, runs
):
    add_rule("ask", "args.replicas > 5", approvals=2)
    inline.decide(reviewer, inline.pending(waiting)[0], arguments={"service": "a", "replicas": 9})
    (request,) = inline.pending(waiting)
    inline.decide(reviewer, request)
    inline.decide(second_reviewer, request, "deny")
    assert (runs, inline.status(waiting)) == ([], "done")


def test_the_terms_of_a_rule_bind_every_approver(inline, team, reviewer, lead, push, runs):
    add_rule("ask", approvals=2, role="lead", needs_reason=True, deadline=3600)
    (request,) = inline.pending(inline.start(reviewer, ops(push), "go", model=ONE_PUSH))
    assert request.expires_at == request.created_at + timedelta(hours=1)
    with pytest.raises(Forbidden, match="lead role"):
        inline.decide(reviewer, request, reason="Fine.")
    with pytest.raises(Invalid, match="reason"):
        inline.decide(lead, request, reason=" ")
    inline.decide(lead, request, reason="Fine.")
    lead.memberships.update(role=Role.REVIEWER)
    inline.decide(member("two", team, Role.LEAD), request, reason="Fine.")
    assert not runs, "the first yes lapsed with its giver's role"
    inline.decide(member("three", team, Role.ADMIN), request, reason="Fine.")
    assert len(runs) == 1


def test_a_mistake_in_a_rule_is_named_and_nothing_is_saved(offered, team_admin):
    mistakes = [
        ({"tool": "psuh"}, "no tool 'psuh'. Did you mean 'push'"),
        ({"tool": "pull*"}, "no tool 'pull*'"),
        ({"agent": "opps"}, "Did you mean 'ops'"),
        ({"condition": "args.servce == 'a'"}, "Did you mean 'service'"),
        ({"condition": "args['user'] == 'a'", "tool": "push"}, "no argument 'user'"),
        ({"condition": "tool in ['login', 'psh']"}, "no tool 'psh'"),
        ({"condition": "risk == 'hgih'"}, "Did you mean 'high'"),
        ({"condition": "service == 'a'"}, "args.service"),
        ({"condition": "path_match(args.user, 'a')"}, "Did you mean 'path_matches'"),
        ({"condition": "path_matches(args.user, 'a', 'b')"}, "a list of them"),
        ({"condition": "args.user = 'a'"}, "column 11"),
        ({"condition": "args.user == “a”"}, "straight quotes"),
        ({"condition": "args.user.matches('(')"}, "not a regular expression"),
        ({"condition": "tool"}, "true or false"),
        ({"name": "a\0"}, "U+0000"),
        ({"approvals": 2}, "Only a rule that asks"),
        ({"effect": "block"}, "allow, ask or deny"),
        ({"effect": "allow"}, "every call"),
    ]
    for fields, named in mistakes:
        with pytest.raises(Invalid) as refusal:
            save_rule(team_admin, replace(Spec("r", "default", "deny"), **fields))
        assert named in refusal.value.message
    assert not Rule.objects.exists()
    sound = "['args.x'].all(v, args.user.lowerAscii() != v) // args.y"
    save_rule(team_admin, Spec("r", "default", "deny", condition=sound))


def test_a_tool_that_only_a_nodes_code_names_is_known(inline, team_admin, push):
    inline.offer(line(None, send=lambda state: push(service="api")))
    assert save_rule(team_admin, Spec("r", "default", "deny", "line", "push", "args.replicas > 1"))


def test_only_admins_change_rules_and_each_change_is_a_version(
    offered, team_admin, lead, other_team
):
    spec = Spec("r", "default", "deny")
    for user, team in [(lead, "default"), (team_admin, "other"), (team_admin, "")]:
        with pytest.raises(Forbidden):
            save_rule(user, replace(spec, team=team))
    first = save_rule(team_admin, spec)
    second = save_rule(team_admin, replace(spec, effect="ask"), first)
    assert save_rule(team_admin, second.spec, second).version == 2
    with pytest.raises(Conflict):
        save_rule(team_admin, replace(spec, tool="push"), first)
    with pytest.raises(Forbidden):
        delete_rule(lead, second)
    delete_rule(team_admin, second)
    history = [(e.action, e.data["version"], e.data["effect"]) for e in events("rule.")]
    assert history == [
        ("rule.added", 1, "deny"),
        ("rule.changed", 2, "ask"),
        ("rule.deleted", 2, "ask"),
    ]
