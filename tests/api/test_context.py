"""What a thread is started with: a context, secrets, and the person it is for."""

import json
from typing import TypedDict

import pytest

from reviewhub import Agent, Context, tool
from reviewhub.approvals.dry_run import try_rule
from reviewhub.approvals.models import Rule
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.secrets import MASK, Secrets
from reviewhub.runtime.gate.rules.checks import check
from reviewhub.runtime.gate.rules.inventory import Inventory
from reviewhub.runtime.gate.rules.spec import Spec
from reviewhub.testing import call
from reviewhub.threads.models import Thread
from tests.runner.conftest import ONE_PUSH, ops
from tests.runtime.conftest import line

CONTEXT = {"customer": "Zoë-4711", "plan": "gold"}
KEY = "sk/live+hunter2"


class Text(TypedDict):
    text: str


@pytest.fixture
def start(api, inline, program, push):
    def start(agent=None, model=ONE_PUSH, by=program, **fields):
        name = inline.offer(agent or ops(push), model)
        reply = api(by, "POST /threads", {"agent": name, "input": "go", "id": "t", **fields})
        inline.run()
        return reply

    return start


@pytest.fixture
def leaky(start, runs):
    """A thread whose tools return and raise its secret, and then wait with it on a card."""

    @tool(ask=False)
    def returns(ctx: Context) -> dict:
        runs.append((ctx.context, ctx.secrets))
        return {"sent": f"Bearer {ctx.secrets['key']}"}

    @tool(ask=False)
    def raises(ctx: Context) -> None:
        raise ValueError(f"401 for {ctx.secrets['key']} at /orders?key=sk%2Flive%2Bhunter2")

    @tool
    def asks() -> None: ...

    agent = Agent("leaky", instructions="", tools=[returns, raises, asks])
    turns = [call(returns), call(raises), call(asks)]
    return start(agent, turns, context={**CONTEXT, "copy": KEY}, secrets={"key": KEY})


def test_tools_get_the_secrets_and_nobody_sees_them(api, client, lead, leaky, runs, caplog):
    assert runs == [({**CONTEXT, "copy": KEY}, {"key": KEY})]
    routes = ["/threads", "/threads/t", "/requests", "/audit"]
    steps = api(lead, "GET /threads/t/checkpoints")[1]["items"]
    routes += [f"/threads/t/checkpoints/{step['id']}" for step in steps]
    shown = [json.dumps([leaky, *(api(lead, f"GET {route}") for route in routes)])]
    client.force_login(lead)
    request = api(lead, "GET /requests")[1]["items"][0]["id"]
    for page in ("/threads/t/", "/threads/t/state/", "/threads/t/export/", f"/requests/{request}/"):
        shown.append(client.get(page).getvalue().decode())
        assert MASK in shown[-1], page
    assert "hunter2" not in "".join(shown)
    assert "401 for" in caplog.get_records("setup")[0].getMessage()
    assert "hunter2" not in caplog.get_records("setup")[0].getMessage()


def test_the_model_is_not_sent_the_context(inline, leaky):
    assert "Zoë-4711" not in repr(inline.prompts)


def test_the_model_is_never_sent_a_secret(inline, leaky):
    assert f"Bearer {MASK}" in repr(inline.prompts[-1])
    assert "hunter2" not in repr(inline.prompts)


def test_threads_requests_and_cards_show_the_context(api, client, program, reviewer, start):
    thread = start(context=CONTEXT)[1]
    (request,) = api(program, "GET /requests")[1]["items"]
    assert thread["context"] == request["context"] == CONTEXT
    client.force_login(reviewer)
    assert "Zoë-4711" in client.get(f"/requests/cards/?id={request['id']}").text


def test_search_finds_the_context(api, client, reviewer, leaky):
    def found(words):
        return [each["id"] for each in api(reviewer, f"GET /threads?search={words}")[1]["items"]]

    assert (found("ZOË-4711+gold"), found("hunter2")) == (["t"], [])
    client.force_login(reviewer)
    assert "/threads/t/" in client.get("/threads/?search=4711").text


@pytest.mark.parametrize(
    ("context", "status"), [(CONTEXT, "done"), ({"plan": "free"}, "waiting"), (None, "waiting")]
)
def test_rules_read_the_context(start, team, context, status):
    condition = 'context.plan == "gold" && requester == "program"'
    check(Spec(name="gold", effect="allow", condition=condition), Inventory())
    Rule.objects.create(name="gold", team=team, effect="allow", condition=condition)
    start(context=context)
    assert Thread.objects.get().status == status


def test_a_dry_run_reads_the_context_but_learns_no_secret(start, lead, team):
    start(context=CONTEXT)
    start(id="free", context={"plan": "free"})
    start(id="secret", context={"plan": KEY}, secrets={"key": KEY})
    start(id="pruned", context=CONTEXT)
    Thread.objects.filter(public_id="pruned").delete()
    report = try_rule(lead, team, Spec(name="r", effect="allow", condition='context.plan=="gold"'))
    assert (report.calls, report.secret, report.summary) == (3, 1, [("ask", "allow", 1)])


def test_whoever_it_is_for_cannot_approve_it(api, start, team, reviewer, second_reviewer):
    team.allow_self_approval = False
    team.save()
    assert start(on_behalf_of="Reviewer")[1]["on_behalf_of"] == "reviewer"
    assert api(reviewer, "GET /requests?view=allowable")[1]["items"] == []
    decision = f"POST /requests/{api(reviewer, 'GET /requests')[1]['items'][0]['id']}/decision"
    assert api(reviewer, decision, {"decision": "allow_once"})[0] == 403
    assert api(second_reviewer, decision, {"decision": "allow_once"})[0] == 200


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        ({"on_behalf_of": "nobody\0"}, 422, "no account is named"),
        ({"context": ["a"]}, 422, "context"),
        ({"context": {"n": float("nan")}}, 422, "JSON cannot hold"),
        ({"secrets": KEY}, 422, "secrets"),
        ({"secrets": {"key": KEY * 10_000}}, 413, "64 KB"),
    ],
)
def test_bad_fields_are_refused_by_name(start, fields, status, words):
    code, error = start(**fields)
    assert (code, words in error["message"], KEY in error["message"]) == (status, True, False)
    assert not Thread.objects.exists()


def test_only_the_very_same_request_returns_the_same_thread(start, reviewer):
    same = {"context": CONTEXT, "secrets": {"key": KEY}, "on_behalf_of": "reviewer"}
    assert [start(**same)[0] for _ in range(2)] == [201, 201]
    assert [start(**{**same, name: None})[0] for name in same] == [409] * 3


def test_a_request_with_none_of_them_has_the_digest_that_it_had_in_0_1(start, program, team):
    start(context={})
    assert Thread.objects.get().origin == codec.digest(program.pk, ["ops", team.pk, "go"]).hex()


def test_usage_has_a_cost_only_if_every_token_has_a_price(api, inline, lead):
    inline.start(lead, line(Text, a=lambda s: None), {}, public_id="t")
    costs = []
    for priced in (10, 4):
        Thread.objects.update(input_tokens=10, priced_tokens=priced, priced_cost=0.5)
        costs.append(api(lead, "GET /threads/t")[1]["usage"]["cost"])
    assert costs == [0.5, None]


def test_a_card_says_when_a_starters_secret_hides_an_argument(start, inline, runs):
    @tool
    def drop(database: str) -> None: ...

    start(ops(drop), [call(drop, database="production")], secrets={"db": "production"})
    (card,) = inline.pending(Thread.objects.get())
    assert (card.arguments, "matches a secret" in card.note) == ({"database": MASK}, True)


def test_a_short_secret_under_its_name_does_not_reach_the_model(start, inline):
    @tool(read_only=True)
    def card(ctx: Context) -> dict:
        return {"cvv": ctx.secrets["cvv"], "row": "917"}

    start(ops(card), [call(card), "done"], secrets={"cvv": "917"})
    assert inline.prompts[-1].messages[-1]["content"][0]["content"] == f'{{{MASK},"row":"917"}}'


def test_the_plain_words_and_numbers_inside_a_secret_object_stay_readable():
    oauth = {"access_token": "abcdefgh", "token_type": "Bearer", "expires_in": 3600, "id": "x-91k"}
    secrets = Secrets.given({"oauth": oauth, "db": {"user": "user", "password": "sesame"}})
    said = "Bearer abcdefgh, x-91k: user pays 3600, sesame"
    assert secrets.mask(said) == f"Bearer {MASK}, {MASK}: user pays 3600, {MASK}"
