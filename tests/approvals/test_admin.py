import html
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from reviewhub import ask_user
from reviewhub.approvals import actions
from reviewhub.approvals.dry_run import try_rule
from reviewhub.approvals.models import ApprovalRequest, Claim, Comment, Decision, Grant, Halt, Rule
from reviewhub.runtime.gate.rules.spec import Spec
from reviewhub.testing import call
from tests.approvals.conftest import add_rule, events, ops
from tests.approvals.test_files import SAMPLE

RULES = "/admin/approvals/rule/"


@pytest.fixture
def admin(client, team_admin):
    client.force_login(team_admin)
    return client


@pytest.fixture
def form(team):
    return {"name": "r", "team": team.pk, "effect": "allow", "tool": "push", "enabled": "on"} | {
        "approvals": 1,
        "version": 1,
    }


@pytest.fixture
def past(inline, reviewer, push, login):
    """An allowed push, a denied one, one that waits, and a sign-in with a secret."""
    turn = [call(push, service=name) for name in ("api", "<b>db", "web")]
    turn.append(call(login, user="ann", password="hunter22"))
    thread = inline.start(reviewer, ops(push, login), "go", model=[turn])
    api, db, _, sign_in = inline.pending(thread)
    inline.decide(reviewer, api)
    inline.decide(reviewer, db, "deny")
    inline.decide(reviewer, sign_in)


def test_a_dry_run_shows_what_would_change_and_saves_nothing(admin, form, past):
    draft = form | {"condition": "args.service != 'web'", "_dry_run": "1"}
    page = admin.post(f"{RULES}add/", draft).text
    assert "2 of 3 calls" in page
    assert "allow 1 call that a person denied" in page
    assert "&lt;b&gt;db" in page
    assert "errornote" not in page
    assert (Rule.objects.count(), events("rule.")) == (0, [])


def test_a_dry_run_tells_of_a_failing_condition_even_where_the_tool_asks_anyway(admin, form, past):
    page = admin.post(
        f"{RULES}add/", form | {"condition": "args.service > 1", "_dry_run": "1"}
    ).text
    assert all(text in page for text in ("None of 3 calls", "fails on 3 calls", "a text with a"))


def test_a_dry_run_of_a_change_counts_the_calls_that_the_rule_lets_go(team, team_admin, past):
    rule = add_rule("deny", tool="push")
    draft = Spec("r", "default", "ask", tool="login", approvals=2)
    moves = try_rule(team_admin, team, draft, rule).summary
    assert moves == [("deny", "ask", 3), ("ask", "ask (2 approvers)", 1)]


def test_a_dry_run_tells_nothing_of_a_secret_or_of_another_team(team, lead, stranger, past):
    for condition in ("args.password == '{}'", "args.exists(k, args[k].startsWith('{}'))"):
        right, wrong = (
            try_rule(lead, team, Spec("r", "default", "deny", "", "login", condition.format(guess)))
            for guess in ("hunter22", "hunter23")
        )
        assert right == wrong
        assert (right.secret, right.changed) == (1, 0)
    (change,) = try_rule(lead, team, Spec("r", "default", "deny", tool="login")).changes
    assert "hunter22" not in change.arguments
    assert try_rule(stranger, None, Spec("r", "", "deny")).calls == 0


def test_a_lead_sees_a_suggestions_dry_run_and_an_admin_goes_on_to_the_form(
    client, past, reviewer, stranger, lead, team_admin
):
    url = reverse("rule-dry-run", query={"team": "default", "agent": "ops", "tool": "push"})
    for user, status in [(reviewer, 403), (stranger, 403), (lead, 200), (team_admin, 200)]:
        client.force_login(user)
        response = client.get(url)
        assert response.status_code == status
        assert ("3 of 3 calls" in response.text) == (status == 200)
        assert ("Make this rule" in response.text) == (user == team_admin)
    onward = html.unescape(re.search(f'href="({RULES}add/[^"]+)"', response.text)[1])
    assert client.get(onward).context["adminform"].form["tool"].value() == "push"
    assert client.get(f"{url}%00").status_code == 422


def test_the_form_names_a_mistake_and_does_not_overwrite_a_newer_version(admin, form, offered):
    assert "Did you mean" in admin.post(f"{RULES}add/", form | {"tool": "psuh"}).text
    assert admin.post(f"{RULES}add/", form).status_code == 302
    assert "already a rule" in admin.post(f"{RULES}add/", form).text
    rule = f"{RULES}{Rule.objects.get().pk}"
    admin.post(f"{rule}/change/", form | {"effect": "ask", "deadline": "90 min"})
    page = admin.get(f"{rule}/change/").text
    assert all(text in page for text in ('value="1h30m"', "Version 1, by team-admin", "Version 2"))
    assert "Someone else has saved version 2" in admin.post(f"{rule}/change/", form).text
    assert Rule.objects.get().effect == "ask"
    admin.post(f"{rule}/delete/", {"post": "yes"})
    assert [e.action for e in events("rule.")] == ["rule.added", "rule.changed", "rule.deleted"]


def test_an_admin_reads_the_hubs_rules_and_changes_only_their_teams(
    admin, form, other_team, offered
):
    hub, theirs = (
        add_rule("deny", team="", name="Hub's"),
        add_rule("deny", team="other", name="Theirs"),
    )
    assert list(admin.get(RULES).context["cl"].result_list) == [hub]
    assert admin.get(f"{RULES}{hub.pk}/change/").status_code == 200
    for rule in (hub, theirs):
        admin.post(f"{RULES}{rule.pk}/change/", form)
        admin.post(f"{RULES}{rule.pk}/delete/", {"post": "yes"})
    for team in ("", other_team.pk):
        admin.post(f"{RULES}add/", form | {"team": team})
    assert len(events("rule.")) == 2
    assert admin.get(f"{RULES}export/").text == "rules: []\n"


def test_files_go_in_and_out_through_the_admin(admin, team, offered):
    def upload(text, **more):
        file = SimpleUploadedFile("rules.yaml", text.encode())
        return admin.post(f"{RULES}import/", {"file": file, "team": team.pk, **more})

    assert "Line 5" in upload(SAMPLE.replace("push,", "psuh,")).text
    assert "Add Café pushes" in upload(SAMPLE, _check="1").text
    assert not Rule.objects.exists()
    upload(SAMPLE.replace("    team: default\n", ""))
    assert admin.get(f"{RULES}export/").text == SAMPLE


def test_a_halt_is_set_and_lifted_in_the_admin(admin, team):
    admin.post("/admin/approvals/halt/add/", {"team": ""})
    admin.post("/admin/approvals/halt/add/", {"team": team.pk, "reason": "Incident."})
    admin.post(f"/admin/approvals/halt/{Halt.objects.get().pk}/delete/", {"post": "yes"})
    assert [event.action for event in events("halt.")] == ["halt.set", "halt.lifted"]


def test_records_are_read_only_and_show_no_secret(inline, admin, reviewer, login):
    turn = [call(login, user="ann", password="hunter22"), call(ask_user, question="Which?")]
    thread = inline.start(reviewer, ops(login, ask_user), "go", model=[turn, "done"])
    sign_in, question = inline.pending(thread)
    actions.claim(reviewer, sign_in)
    actions.comment(reviewer, sign_in, "hunter22?")
    inline.decide(reviewer, sign_in, arguments={"user": "ann", "password": "hunter33"})
    inline.decide(reviewer, question, "answer", answer="Try hunter33")
    again = inline.start(reviewer, ops(login, ask_user), "go")
    inline.decide(reviewer, inline.pending(again)[0], "allow_session")
    for model in (ApprovalRequest, Decision, Grant, Claim, Comment):
        listing = f"/admin/approvals/{model._meta.model_name}/"
        rows = [f"{listing}{row.pk}/change/" for row in model.objects.all()]
        for url in (listing, *rows):
            response = admin.get(url)
            assert response.status_code == 200
            assert "hunter" not in response.text
        assert admin.post(rows[0]).status_code == 403


def test_the_list_flags_each_stored_rule_that_would_now_be_refused(admin, offered, team):
    stored = {
        "There is no tool 'pull'": {"tool": "pull"},
        "There is no argument 'region'": {"tool": "push", "condition": "args.region == 'eu'"},
        "It is not valid CEL": {"condition": "args.service = <b>"},
        "It compares a boolean with a text": {"condition": "read_only == 'true'", "outside": True},
    }
    for number, fields in enumerate([*stored.values(), {"tool": "push"}]):
        Rule.objects.create(team=team, name=f"Rule {number}", effect="deny", **fields)
    Rule.objects.create(team=team, name="Off", effect="deny", tool="pull", enabled=False)
    page = admin.get(RULES).content.decode()
    assert "= <b>" not in page
    flags = re.findall(r"This rule may not work.</strong> (.*)", html.unescape(page))
    assert [flag[: len(cause)] for flag, cause in zip(flags, stored, strict=True)] == list(stored)


def test_a_warning_is_shown_wherever_a_rule_is_and_refuses_nothing(
    admin, form, offered, other_team
):
    warning = "It needs 9 approvers, and the team default has 1"
    form |= {"effect": "ask", "approvals": 9}
    assert warning in admin.post(f"{RULES}add/", form | {"_dry_run": "1"}).text
    assert admin.post(f"{RULES}add/", form, follow=True).text.count(warning) == 2
    assert warning in admin.get(f"{RULES}{Rule.objects.get().pk}/change/").text
    for button in ({"_check": "1"}, {}):
        file = SimpleUploadedFile("rules.yaml", b"- {name: s, effect: ask, approvals: 9}")
        sent = {"file": file, "team": form["team"], **button}
        assert f": {warning}" in admin.post(f"{RULES}import/", sent, follow=True).text
    add_rule("ask", team="", approvals=9)
    page = admin.get(RULES).text
    assert (page.count(warning), "the team other" in page) == (3, False)


def test_the_form_refuses_a_name_that_looks_like_another(admin, form, offered):
    admin.post(f"{RULES}add/", form | {"name": "a\xa0b"})
    assert Rule.objects.get().name == "a b"
    assert "already a rule" in admin.post(f"{RULES}add/", form | {"name": "a\u2009b"}).text
