"""Titles, and finding threads by words and dates on the page and over REST."""

import importlib
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any, TypedDict

import pytest
from django.apps import apps
from django.db import connection

from reviewhub import START, Agent, Graph, tool
from reviewhub.accounts.actions import issue_token
from reviewhub.runner import actions
from reviewhub.testing import call
from reviewhub.threads import history
from reviewhub.threads.models import SearchText, Thread
from tests.dashboard.threads import agents
from tests.dashboard.threads.conftest import words


@pytest.fixture
def found(as_lead):
    def ids(search="", **query):
        response = as_lead.get("/threads/", {"search": search, **query})
        return [thread.public_id for thread, _ in response.context["threads"]]

    return ids


@pytest.fixture
def begin(inline, lead):
    def start(input, id=None, graph=agents.deployer):
        return actions.start_thread(lead, inline.offer(graph), input, public_id=id)

    return start


def test_words_are_found_in_any_order_and_letter_case(found, begin):
    begin("Refund the ORDER from Große Straße", "de")
    begin("Верни ЗАКАЗ, ΟΔΟΣ, İstanbul, Cafe\u0301 住三个晚上", "world")
    begin(f"{'padding ' * 2000} needle 100%", "long")
    begin({"draft": "Dear Émile", "copies": 4711}, "Änne:form", agents.letter)
    wanted = {
        "de": ["order REFUND", "STRASSE", "große"],
        "world": ["заказ", "οδος", "ISTANBUL", "CAFÉ", "三个"],
        "long": ["Needle", "%"],
        "Änne:form": ["émile 4711", "äNNE:"],
    }
    for id, searches in wanted.items():
        assert [found(search) for search in searches] == [[id]] * len(searches)
    assert found("refund needle") == found("role") == found("_") == found("\0") == []


def test_follow_ups_and_a_forks_past_are_searched(found, inline, lead):
    thread = inline.start(lead, agents.deployer, "Alpha", ["Model", "Model"], public_id="t")
    early = thread.tip
    actions.continue_thread(lead, thread, "Beta")
    added = {"messages": [{"role": "user", "content": "Gamma"}]}
    actions.fork_thread(lead, thread, early, added, public_id="f")
    assert [found(w) for w in ("alpha", "beta", "gamma", "model")] == [["f", "t"], ["t"], ["f"], []]


def test_days_are_whole_and_a_bad_one_is_named(as_lead, found, begin):
    for day in (1, 2, 3):
        late = datetime(2026, 3, day, 23, 59, tzinfo=UTC)
        Thread.objects.filter(pk=begin("Go", f"d{day}").pk).update(created_at=late)
    assert found(since="2026-03-02", until="2026-03-02") == ["d2"]
    assert found("go", since="2026-03-02", starter="LEAD") == ["d3", "d2"]
    text = words(as_lead.get("/threads/", {"since": "3/2", "until": "0001-01-01"}))
    assert "From: write the date like 2030-01-31. To: choose a year" in text


def test_rest_searches_only_the_callers_threads(client, begin, lead, stranger):
    begin("Refund ÜBER", "a")
    begin("Other", "b")

    def listed(user, **query):
        headers = {"Authorization": f"Bearer {issue_token(user, user, 'test')}"}
        items = client.get("/api/v1/threads", query, headers=headers).json()["items"]
        return [(item["id"], item["title"]) for item in items]

    assert listed(lead, search="über REFUND") == [("a", "Refund ÜBER")]
    assert listed(lead, search="refund", until="2020-01-01T00:00:00Z") == []
    assert listed(stranger, search="refund") == []


def test_a_secret_is_not_found_once_a_tool_or_an_edit_has_made_it_one(found, inline, lead):
    @tool(secret=["key"])
    def sign_in(key: str) -> None: ...

    said = f"Use Swordfish1, {'x' * 95} correct horse battery"
    script = [call(sign_in, key="correct horse battery"), "Done"]
    thread = inline.start(lead, Agent("a", instructions="", tools=[sign_in]), said, script)
    assert (found("correct"), found("•"), len(found("swordfish1"))) == ([], [], 1)
    inline.decide(lead, inline.pending(thread)[0], arguments={"key": "Swordfish1"})
    assert found("swordfish") == []
    title = Thread.objects.get().title
    assert "Sword" not in title
    assert "correct" not in title


def test_the_migration_makes_stored_threads_and_forks_searchable(found, inline, lead):
    script = [call("push", service="web", token="hunter2-secret")]
    thread = inline.start(lead, agents.deployer, "Größe hunter2-secret", script, public_id="t")
    actions.fork_thread(lead, thread, thread.tip, public_id="f")
    SearchText.objects.all().delete()
    migration = importlib.import_module("reviewhub.threads.migrations.0003_fill_search_text")
    migration.fill(apps, SimpleNamespace(connection=connection))
    assert (found("GRÖSSE"), found("hunter2")) == (["f", "t"], [])


class Form(TypedDict, total=False):
    to: str
    subject: str
    draft: str
    order: Any
    api_key: str


def form(**defaults):
    return Graph("form", Form, defaults=defaults).add_node("n", lambda s: None).add_edge(START, "n")


@pytest.mark.parametrize(
    ("input", "title"),
    [
        ({"to": "bo@x.org", "subject": "Outage", "draft": "Long " * 20}, "Outage · to: bo@x.org"),
        ({"to": "bo@x.org", "draft": "The pool is full"}, "The pool is full · to: bo@x.org"),
        (
            {"order": {"id": "A-17", "amount": 400}, "api_key": "k-123"},
            "This week · id: A-17, amount: 400",
        ),
        ({"subject": "", "order": ["tea", "milk"]}, "order: tea, milk"),
        ({"subject": "https://example.com/" + "a" * 200}, f"https://example.com/{'a' * 100}…"),
        ({}, "This week"),
    ],
)
def test_a_title_says_what_a_form_is_about(begin, input, title):
    assert begin(input, graph=form(subject="This week")).title == title


def test_a_thread_with_no_input_is_named_after_its_agent(begin):
    assert begin({}, graph=form()).title == "form, with no input"


def test_the_longest_title_fits_its_column(begin, lead):
    graph = Graph("g" * 128, Form).add_node("n" * 80, lambda s: None).add_edge(START, "n" * 80)
    thread = begin({}, graph=graph)
    assert len(actions.fork_thread(lead, thread, thread.tip).title) <= 200


def test_a_forks_title_says_how_it_differs(lead, deployed, held):
    def title(thread, position, **change):
        at = history.checkpoints_after(thread, 0, limit=100)[position]
        return actions.fork_thread(lead, thread, at.pk, **change).title

    def says(text):
        return {"messages": [{"role": "user", "content": text}]}

    assert title(deployed, 1) == "Deploy web (fork before tools)"
    assert title(deployed, -1) == "Deploy web (fork at the end)"
    assert title(deployed, -1, update=says("Undo hunter2-secret")).endswith("(fork: Undo ••••••)")
    assert title(deployed, 0, replace=says("Deploy db")) == "Deploy db (fork)"
    assert title(held, 0, replace={"draft": "Dear Bo"}) == "Dear Bo · copies: 1 (fork)"
    assert title(held, 1, replace={"summary": "Hi"}) == "Dear all · copies: 1 (fork: summary = Hi)"


def test_a_thread_is_searched_as_it_is_shown(as_lead, deployed, inline, lead):
    def matches(search, id="new"):
        return as_lead.get(f"/threads/{id}/search/", {"search": search}).context["matches"]

    assert [match.excerpt[1] for match in matches("LOOKING")] == ["Looking"]
    assert [match.label for match in matches("looks FINE")] == ["tools"]
    assert matches("hunter2") == matches("looking outcome") == matches("") == []
    inline.start(lead, agents.deployer, "Maß Straße", [call("push", service="db")], public_id="w")
    assert [match.excerpt[:2] for match in matches("STRASSE", "w")] == [("Maß ", "Straße")]
    assert [match.under_way for match in matches("db", "w")] == [True]


def test_a_long_thread_is_read_and_searched_from_its_start(as_lead, inline, lead, monkeypatch):
    monkeypatch.setattr("reviewhub.dashboard.threads.entries.PAGE_SIZE", 4)
    monkeypatch.setattr("reviewhub.dashboard.threads.step_search.PAGE_SIZE", 6)
    monkeypatch.setattr("reviewhub.dashboard.threads.step_search._READ_AT_ONCE", 4)
    source = inline.start(lead, agents.countdown, {"left": 9})
    middle = history.checkpoints_after(source, 0, limit=6)[-1]
    fork = actions.fork_thread(lead, source, middle.pk, public_id="f")
    inline.run()
    past = history.checkpoints_after(fork, 0, limit=100)
    steps = as_lead.get("/threads/f/", {"from": 1}).context["steps"]
    assert steps.earlier is None
    seen = steps.entries
    while steps.later:
        steps = as_lead.get("/threads/f/steps/", {"from": steps.later}).context["steps"]
        seen = seen + steps.entries
    assert [entry.checkpoint for entry in seen] == past
    first = as_lead.get("/threads/f/search/", {"search": "tick"}).context
    rest = as_lead.get("/threads/f/search/", {"search": "tick", "after": first["later"]}).context
    matched = [match.checkpoint for match in first["matches"] + rest["matches"]]
    assert (matched, rest["later"]) == ([each for each in past if each.kind == "node"], None)


def test_a_long_chat_is_found_by_any_input_and_a_follow_up_rewrites_none_of_them(inline, lead):
    thread = inline.start(lead, Agent("chat", instructions=""), "first", model=["Hm."] * 4)
    rows = []
    for word in ("second", "third", "fourth"):
        actions.continue_thread(lead, thread, f"{word} {'x' * 3000}")
        inline.run()
        rows.append(list(thread.more_search_text.order_by("pk").values_list("pk", flat=True)))
    assert (len(rows[2]), rows[2][:2]) == (3, rows[1])
    assert list(Thread.objects.with_words(["first", "third"])) == [thread]
    assert not Thread.objects.with_words(["first", "fifth"])
