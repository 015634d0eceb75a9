import io
import re

import pytest
from django.core.management import call_command
from django.urls import reverse

from reviewhub import tool
from reviewhub.approvals.actions import import_rules
from reviewhub.approvals.models import ApprovalRequest, Rule
from reviewhub.rulebook.history import suggestions_for
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.testing import call
from tests.approvals.conftest import add_rule
from tests.runner.conftest import ops


@pytest.fixture
def suggested(team, program):
    prefix = f"Let {program.username} "
    return lambda: {each.spec.name.removeprefix(prefix) for each in suggestions_for(team)}


def adopt_all():
    printed = io.StringIO()
    call_command("rules", "suggest", stdout=printed)
    return import_rules(COMMAND_LINE, printed.getvalue().encode())


def test_an_effect_that_was_allowed_in_several_sessions_becomes_a_narrow_rule(happen, suggested):
    happen("Bash", times=2, command="pytest -q && git commit -m x && git push")
    happen("Edit", times=2, file_path="a.py")
    happen("Bash", times=5, session="one", command="make")
    for command in ("rm a", "npm i", "python -c 1", "make deploy", "/tmp/x"):
        happen("Bash", times=3, command=command)
    assert suggested() == {"run pytest", "run git commit", "edit files in the project"}
    assert len(adopt_all().added) == 3
    assert not happen("Bash", command="uv run pytest && git commit -am y")
    assert not happen("Write", file_path="b.py")
    assert happen("Bash", command="pytest && git push")
    assert happen("Write", file_path=".github/workflows/ci.yml")
    assert suggested() == set()


def test_a_refusal_removes_only_the_suggestion_that_it_touches(happen, suggested):
    for command in ("pytest", "ruff check", "mypy", "tsc"):
        happen("Bash", times=2, command=command)
    happen("Bash", "deny", command="ruff format")
    happen("Bash", "deny", command="pytest && git push")
    happen("Bash", command="mypy .", edited={"command": "mypy src"})
    assert suggested() == {"run pytest", "run tsc"}


def test_a_business_tool_gets_a_bound(happen, suggested):
    for order, amount in enumerate((10, 35.5, 50, 20, 900)):
        happen("refund", order=str(order), amount=amount, currency="EUR")
        happen("cancel_order", order=str(order), reason="asked")
        happen("get_order", order=str(order))
    happen("refund", "deny", order="9", amount=400, currency="EUR")
    assert suggested() == {
        "call refund with amount up to 50, for any order",
        "look up with get_order",
    }
    adopt_all()
    usual = {"order": "x", "amount": 49, "currency": "EUR"}
    assert not happen("refund", **usual)
    for change in (
        {"amount": 51},
        {"amount": -5},
        {"amount": "9"},
        {"currency": "BTC"},
        {"to": "x"},
    ):
        assert happen("refund", **usual | change)


def test_nothing_is_suggested_that_could_reach_a_key_or_pay_anyone(happen, suggested):
    for n in range(3):
        happen("mcp__fs__read_file", name=f"a{n}")
        happen("fetch", url=f"https://a.com/{n}")
        happen("transfer", to=f"account {n}", amount=5)
        happen("refund", order=str(n), amount=10**400 + n)
    assert suggested() == set()


def test_a_denial_inside_the_bound_removes_it(happen, suggested):
    for amount in (10, 30, 50):
        happen("refund", amount=f"{amount}.00")
    assert suggested() == {"call refund with amount up to 50"}
    happen("refund", "deny", amount="20.00")
    assert suggested() == set()


def test_what_a_rule_asks_about_or_already_allows_is_not_suggested(happen, suggested, other_team):
    for command in ("pytest", "ruff", "mypy"):
        happen("Bash", times=2, command=command)
    add_rule("ask", 'shell_runs(args.command, "ruff")', tool="Bash")
    add_rule("allow", 'shell_only(args.command, "mypy")', tool="Bash")
    assert suggested() == {"run pytest"}
    assert suggestions_for(other_team) == []


def test_cards_from_0_1_are_read_too(happen, suggested):
    happen("Bash", times=2, command="pytest && git push")
    ApprovalRequest.objects.update(effects=[], project="", scopes=None, keys=[])
    assert suggested() == {"run pytest"}


def test_a_tools_session_scope_says_which_argument_to_fix(inline, team, reviewer):
    @tool(risk="high", session_scope=["service"])
    def push(service: str, note: str) -> str:
        return "ok"

    @tool(risk="high", session_scope=["service"])
    def scale(service: str, note: str) -> str:
        return "ok"

    for note in "abc":
        turns = [[call(each, service="search", note=note) for each in (push, scale)], "done"]
        for request in inline.pending(inline.start(reviewer, ops(push, scale), "go", model=turns)):
            inline.decide(reviewer, request)
    [only] = suggestions_for(team)
    assert (only.spec.tool, only.high_risk) == ("scale", True)
    assert only.spec.condition == 'has(args.service) && args.service == "search"'


def test_a_lead_sees_the_dry_run_and_an_admin_adopts_in_one_click(
    happen, client, team, lead, team_admin
):
    happen("Bash", times=3, command="pytest")
    happen("Bash", command="pytest && make")
    client.force_login(lead)
    page = client.get(reverse("rule-suggestions")).text
    assert "Allowed 4 times in 4 sessions. It would have saved 3 cards." in page
    assert ">Adopt" not in page
    named = {"team": team.slug, "id": re.search(r"id=(\w{32})", page)[1]}
    assert "3 of 4 calls" in client.get(reverse("rule-suggestion-dry-run"), named).text
    assert client.post(reverse("rule-adopt"), named).status_code == 403

    client.force_login(team_admin)
    assert "is now a rule" in client.post(reverse("rule-adopt"), named, follow=True).text
    assert client.post(reverse("rule-adopt"), named).status_code == 409
    assert Rule.objects.get().team == team and not happen("Bash", command="pytest -x")
