"""Bare interrupts, and `NodeInterrupt`."""

import pytest
from django.urls import reverse
from langgraph.errors import NodeInterrupt
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from reviewhub.approvals.actions import save_rule
from reviewhub.audit.models import AuditEvent
from reviewhub.runner.actions import edit_state
from reviewhub.runtime.gate.rules.spec import Spec
from tests.integrations.langgraph.graphs import Notes, chain

pytestmark = pytest.mark.sqlite  # the database makes no difference to these

VALUES = {"reviewhub": {"allow": True, "deny": {"why": "{reason}"}}}


def mailer(value=None, node=None, graph=None):
    def send(state):
        return {"log": [interrupt({"to": "bo", **(value or {})})]}

    builder = StateGraph(Notes).add_node(send, metadata=node).add_edge(START, "send")
    return builder.compile().with_config(metadata=graph or {})


@pytest.mark.parametrize("where", ["node", "graph"])
@pytest.mark.parametrize(("decision", "got"), [("allow_once", True), ("deny", {"why": "Late."})])
def test_the_graph_says_what_each_button_resumes_with(inline, start, lead, where, decision, got):
    thread = start(mailer(**{where: VALUES}), {})
    (card,) = inline.pending(thread)
    assert (card.kind, card.tool, card.arguments) == ("approval", "send", {"to": "bo"})
    assert card.offers == ["allow_once", "allow_session", "deny"]
    assert card.note == 'Allow resumes the graph with true, and Deny with {"why":"{reason}"}.'
    inline.decide(lead, card, decision, reason="Late.")
    assert (inline.status(thread), inline.state(thread)["log"]) == ("done", [got])


def test_the_interrupts_own_value_has_no_say(inline, start, lead):
    thread = start(mailer(value={"reviewhub": {"allow": False, "deny": True}}, node=VALUES), {})
    inline.decide(lead, inline.pending(thread)[0], "deny")
    assert inline.state(thread)["log"] == [{"why": ""}]


def test_a_deny_rule_resumes_it_as_a_denial(inline, start, team, team_admin):
    rule = Spec(name="no", team=team.slug, effect="deny", tool="send", message="No.", outside=True)
    save_rule(team_admin, rule)
    assert inline.state(start(mailer(node=VALUES), {}))["log"] == [{"why": "No."}]


def test_half_a_setting_fails_the_thread_by_name(start):
    assert "takes both values" in start(mailer(node={"reviewhub": {"allow": 1}}), {}).error


def test_an_admin_says_it_for_a_graph_that_does_not(inline, start, team, team_admin, client):
    before = start(mailer(), {})
    client.force_login(team_admin)

    def save(**fields):
        given = {"team": team.pk, "agent": "hosted", "on_allow": '"go"', "on_deny": "null"}
        return client.post(reverse("admin:langgraph_resumevalues_add"), given | fields)

    assert "Did you mean" in save(node="sent").text
    assert "This is not JSON" in save(on_deny="False").text
    assert "must differ" in save(on_deny='"go"').text
    assert save(node="send").status_code == 302
    event = AuditEvent.objects.get(action="resume_values.set")
    assert event.data == {"node": "send", "allow": "go", "deny": None}

    after = start(mailer(), {})
    inline.decide(team_admin, inline.pending(after)[0], "deny")
    assert (inline.status(after), inline.state(after)["log"]) == ("done", [None])
    assert inline.pending(before)[0].kind == "question"


@pytest.mark.parametrize(
    ("kind", "written", "got"),
    [
        ("false", "", [False]),
        ("text", "true", ["true"]),
        ("json", '{"a": 1}', [{"a": 1}]),
        (None, "no", []),
        ("true", "no", []),
    ],
)
def test_with_no_setting_a_person_chooses_the_type(inline, start, lead, client, kind, written, got):
    thread = start(mailer(), {})
    client.force_login(lead)
    url = reverse("request", args=[inline.pending(thread)[0].public_id])
    assert "takes any text as yes" in client.get(url).text
    chosen = {"answer-0": kind} if kind else {}
    client.post(f"{url}decide/", {"decision": "answer", "answer-0-written": written, **chosen})
    inline.run()
    assert inline.state(thread)["log"] == got


@pytest.mark.filterwarnings("ignore:NodeInterrupt is deprecated")
@pytest.mark.parametrize("nested", [False, True])
def test_a_node_interrupt_stops_until_the_state_is_put_right(inline, start, lead, nested):
    def check(state):
        if len(state["topic"]) > 5:
            raise NodeInterrupt(f"Too long: {state['topic']}")
        return {"log": [state["topic"]]}

    graph = chain(("first", lambda state: {}), check)
    thread = start(chain(("inner", graph)) if nested else graph, {"topic": "hello world"})
    (card,) = inline.pending(thread)
    assert (card.kind, card.note) == (
        "breakpoint",
        "A node stopped the graph: Too long: hello world",
    )
    inline.decide(lead, card)
    edit_state(lead, thread, {"topic": "hello there"})
    inline.decide(lead, inline.pending(thread)[0])
    (card,) = inline.pending(thread)
    assert card.note.endswith("hello there")
    edit_state(lead, thread, {"topic": "hi"})
    inline.decide(lead, card)
    assert (inline.status(thread), inline.state(thread)["log"]) == ("done", ["hi"])
