"""Editing a call on its card: the preview, and what the card shows afterwards."""

from decimal import Decimal
from itertools import count
from typing import Annotated

import pytest
from pydantic import Field

from reviewhub import Agent, Preview, tool
from reviewhub.approvals.actions import save_rule
from reviewhub.audit.models import AuditEvent
from reviewhub.integrations.outside import actions as outside
from reviewhub.runtime.gate.rules.spec import Spec
from reviewhub.testing import call
from reviewhub.threads.models import Call
from tests.dashboard import agents
from tests.dashboard.markup import Markup


@pytest.fixture
def preview(as_, inline, second_reviewer):
    """Previews an edit as the page does. Gives what is shown, with the form that allows it."""

    def post(request, *values):
        client = as_(second_reviewer, script=True)
        form = {"editing": 1} | {f"edit-{at}": value for at, value in enumerate(values)}
        reply = client.post(f"/requests/{request.public_id}/edit/preview/", form)
        inline.run()
        for poll in Markup(reply).find("p", role="status"):
            reply = client.get(poll["hx-get"])
        if reply.status_code != 200:
            return reply.json()["message"], form
        (seen,) = Markup(reply).find("input", name="previewed")
        return Markup(reply).text, form | {"previewed": seen["value"]}

    return post


@pytest.fixture
def card(as_, lead):
    return lambda request: Markup(as_(lead).get("/requests/cards/", {"id": request.public_id})).text


def bank_thread(inline, starter, balances):
    @tool(preview=lambda who: Preview(f"Pays out {balances[who]}."))
    def close(who: str) -> str:
        """Close an account."""
        return "closed"

    agent = Agent("bank", instructions="Help.", tools=[close])
    return inline.start(starter, agent, "go", model=[call(close, who="ann"), "done"])


def shell_call(program, command):
    sent = ("claude-code", "key", "f", "one", "Bash", {"command": command}, 60, {"cwd": "/srv/a"})
    return outside.propose(program, outside.Submission(*sent, editable=True))[0]


def test_the_tool_previews_the_edit_and_the_card_then_shows_the_call_that_ran(
    inline, asked, preview, click, card
):
    request = asked("push", service="web")
    shown, form = preview(request, "api", "7")
    for words in ("Changed: service-web\n+api\n", "From 2 to 7", "Restarts api."):
        assert words in shown
    assert "Restarts web." not in shown
    assert inline.pending(request.thread) == [request]
    assert "Restarts web." in card(request)

    click(request, "allow_once", **form)
    assert inline.state(request.thread)["results"] == ["api has 7 replicas"]
    assert "Restarts api." in card(request)
    assert "Restarts web." not in card(request)
    assert "request.edit_previewed" in [event.action for event in inline.events(request.thread)]


def test_an_edit_over_rest_loses_the_old_preview_too(inline, asked, lead, card):
    request = asked("push", service="web")
    inline.decide(lead, request, arguments={"service": "api"})
    assert "Restarts api." in card(request)
    assert "Restarts web." not in card(request)


def test_only_the_edit_that_was_previewed_can_be_allowed(asked, preview, click):
    request = asked("push", service="web")
    assert preview(request, "web", "many")[0] == "replicas: Enter a number."
    _, form = preview(request, "web", "7")
    refused = click(request, "allow_once", **form | {"edit-1": "70"})
    assert refused.json()["message"] == "Preview this edit before you allow it."


def test_a_preview_that_is_no_longer_true_brings_the_card_back(inline, reviewer, preview, click):
    balances = {"ann": 10, "bob": 20}
    thread = bank_thread(inline, reviewer, balances)
    (request,) = inline.pending(thread)
    shown, form = preview(request, "bob")
    assert "Pays out 20." in shown
    balances["bob"] = 2000
    click(request, "allow_once", **form)
    assert inline.pending(thread)[0].details["impact"] == "Pays out 2000."


def test_a_default_that_differs_from_the_preview_brings_the_card_back(
    inline, reviewer, preview, click
):
    @tool
    def send(batch: Annotated[int, Field(default_factory=count(100).__next__)]) -> str:
        """Send a batch."""
        return "sent"

    agent = Agent("post", instructions="Help.", tools=[send])
    thread = inline.start(reviewer, agent, "go", model=[call(send, batch=1), "done"])
    (request,) = inline.pending(thread)
    shown, form = preview(request, "")
    assert "From 1 to 100" in shown
    click(request, "allow_once", **form)
    (again,) = inline.pending(thread)
    assert again.note == "A default has changed since the edit was previewed."
    assert Call.objects.get(name="send").attempts == 0
    click(again, "allow_once")
    ran = Call.objects.get(name="send")
    assert (ran.status, ran.arguments) == ("done", again.arguments)


def test_an_edit_that_a_rule_denies_is_not_previewed(asked, preview, team_admin):
    denial = Spec("Not billing", "default", "deny", "worker", "push", 'args.service == "billing"')
    request = asked("push", service="web")
    save_rule(team_admin, denial)
    shown, _ = preview(request, "billing", "2")
    assert shown.startswith("The edited call would be denied. The rule “Not billing”")


def test_a_call_inside_a_tool_says_that_it_has_no_preview(inline, reviewer, preview):
    @tool(ask=False)
    def release() -> str:
        """Release."""
        return agents.push("web")

    agent = Agent("ops", instructions="Help.", tools=[release])
    thread = inline.start(reviewer, agent, "go", model=[call(release), "done"])
    shown, _ = preview(inline.pending(thread)[0], "api", "2")
    assert "a call that another tool made" in shown
    assert "Restarts web." not in shown
    assert Call.objects.get(name="release").attempts == 1


def test_a_secret_stays_masked_through_an_edit(as_, asked, preview, click, card, lead):
    request = asked("note", text="a", password="hunter22")
    assert "hunter22" not in as_(lead).get(f"/requests/{request.public_id}/edit/").text
    shown, form = preview(request, "b hunter22", "••••••")
    click(request, "allow_once", **form)
    assert Call.objects.get(name="note").arguments == {"text": "b hunter22", "password": "hunter22"}
    assert "hunter22" not in shown + card(request)


def test_an_edited_command_shows_its_own_effects_and_risk(program, preview):
    proposed = shell_call(program, "pytest")
    shown, _ = preview(proposed.request, "git push")
    assert "Publish or send: git push" in shown
    assert "Now high risk" in shown
    assert "Run pytest" not in shown


def test_what_is_typed_with_an_allow_reaches_the_model_and_a_stop_ends_the_thread(
    inline, reviewer, click, card
):
    agent = Agent("shop", instructions="Help.", tools=[agents.pay])
    script = [call(agents.pay, payee="acme"), call(agents.pay, payee="acme"), "done"]
    thread = inline.start(reviewer, agent, "go", model=script)
    click(inline.pending(thread)[0], "allow_once", reason="Do not pay again")
    assert "Do not pay again" in str(inline.prompts[-1].messages[-1])
    (second,) = inline.pending(thread)
    click(second, "stop")
    assert inline.status(thread) == "cancelled"
    assert "Denied and stopped by second" in card(second)


def test_a_preview_in_another_tab_replaces_the_first(inline, asked, preview, click):
    request = asked("push", service="web")
    _, first = preview(request, "api", "7")
    preview(request, "db", "7")
    refused = click(request, "allow_once", **first)
    assert inline.pending(request.thread) == [request]
    assert refused.json()["message"].startswith("You have previewed another edit")


def test_a_settled_card_shows_the_preview_of_whoever_allowed_it(
    inline, reviewer, lead, preview, card
):
    balances = {"ann": 10, "bob": 20}
    thread = bank_thread(inline, reviewer, balances)
    (request,) = inline.pending(thread)
    preview(request, "bob")
    balances["bob"] = 2000
    inline.decide(lead, request, arguments={"who": "bob"})
    assert "Pays out 2000." in card(request)


def test_an_edits_risk_is_the_one_that_a_rule_would_put_on_its_card(program, preview, team_admin):
    for risk, when in (("low", ""), ("high", 'args.command.contains("live")')):
        spec = Spec(risk, "default", "ask", tool="Bash", condition=when, risk=risk, outside=True)
        save_rule(team_admin, spec)
    request = shell_call(program, "pytest").request
    assert request.risk == "low"
    assert " risk" not in preview(request, "pytest -q")[0]
    assert "Now high risk" in preview(request, "pytest -k live")[0]


def test_a_token_typed_into_an_outside_call_stays_out_of_the_trail(program, preview, click):
    token = "ghp_" + "A1" * 12
    proposed = shell_call(program, "pytest")
    _, form = preview(proposed.request, f"TOKEN={token} pytest")
    click(proposed.request, "allow_once", **form)
    assert outside.refresh(proposed).arguments == {"command": f"TOKEN={token} pytest"}
    assert [e.action for e in AuditEvent.objects.all() if token in str(e.data)] == []


def test_a_changed_secret_is_named_and_a_damaged_mask_is_refused(asked, preview, click, card):
    request = asked("note", text="use hunter22", password="hunter22")
    for text, password in [("a", "•••••"), ("a", "••••••4321"), ("use •••••", "••••••")]:
        assert "The dots stand for a secret." in preview(request, text, password)[0]
    assert "Changed: password" not in preview(request, "• a list", "••••••")[0]
    shown, form = preview(request, "a", "swordfish")
    click(request, "allow_once", **form)
    for words in (shown, card(request)):
        assert "Changed: password" in words
        assert "swordfish" not in words


def test_a_preview_shows_the_arguments_as_the_tool_reads_them(inline, reviewer, preview):
    @tool
    def refund(amount: Decimal, copies: int = 1) -> str:
        """Refund."""
        return "refunded"

    agent = Agent("shop", instructions="Help.", tools=[refund])
    script = [call(refund, amount="40", copies=3), "done"]
    (request,) = inline.pending(inline.start(reviewer, agent, "go", model=script))
    assert "amount: Input should be a valid decimal" in preview(request, "12,50", "3")[0]
    assert "Changed: copiesFrom 3 to 1" in preview(request, "40", "")[0]
