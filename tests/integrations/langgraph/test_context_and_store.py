from dataclasses import dataclass

import pytest
from django.core.management import call_command
from django.urls import reverse
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.memory import InMemoryStore
from pydantic import BaseModel

from reviewhub.accounts.models import Team
from reviewhub.integrations.langgraph.models import SavedCheckpoint
from reviewhub.integrations.langgraph.store import TeamStore
from reviewhub.refusals import Invalid
from reviewhub.runner.actions import fork_thread
from reviewhub.threads.models import Thread
from tests.integrations.langgraph.graphs import Notes, chain, host
from tests.support.people import member


@dataclass
class AsDataclass:
    model: str = "small"
    limit: int = 10


class AsModel(BaseModel):
    model: str = "small"
    limit: int = 10


def reading(schema):
    def read(state, config, runtime: Runtime):
        given = config["configurable"]
        return {"log": [vars(runtime.context), given["model"], given["limit"], given["thread_id"]]}

    def route(state, runtime: Runtime):
        return "__end__" if runtime.context.limit else "read"

    builder = StateGraph(Notes, context_schema=schema).add_node(read).add_edge(START, "read")
    return builder.add_conditional_edges("read", route).compile()


@pytest.mark.parametrize("schema", [AsDataclass, AsModel])
@pytest.mark.parametrize("context", [None, {"limit": 3, "customer": "c1", "thread_id": "other"}])
def test_the_context_arrives_both_ways_with_its_defaults(inline, start, lead, schema, context):
    thread = start(reading(schema), {}, context=context)
    limit = 3 if context else 10
    expected = [{"model": "small", "limit": limit}, "small", limit, thread.public_id]
    assert inline.state(thread)["log"] == expected
    assert not any(b"small" in bytes(row.data) for row in SavedCheckpoint.objects.all())
    fork = fork_thread(lead, thread, thread.head, update={"topic": "routed again"})
    inline.run()
    assert (inline.status(fork), fork.error) == ("done", "")


def test_a_context_that_does_not_fit_is_refused_at_the_start(start):
    with pytest.raises(Invalid, match=r"does not fit the graph's AsModel\. limit"):
        start(reading(AsModel), {}, context={"limit": "many"})


async def count(state, runtime: Runtime):
    found = await runtime.store.aget(("visits",), "count")
    runtime.store.put(("visits",), "count", number := {"n": found.value["n"] + 1 if found else 1})
    return {"log": [number["n"]]}


def test_each_team_has_a_lasting_store_that_backups_cover(
    transactional_db, inline, reviewer, settings, tmp_path
):
    stranger = member("sam", Team.objects.create(slug="other"), "reviewer")

    def visit(user):
        return inline.state(host(inline, user, chain(("inner", chain(count))), {}))["log"]

    assert [visit(reviewer), visit(reviewer), visit(stranger)] == [[1], [2], [1]]
    call_command("backup", tmp_path / "backup.gz")
    call_command("flush", interactive=False)
    settings.REVIEWHUB_HOME = tmp_path
    call_command("restore", tmp_path / "backup.gz")
    assert visit(reviewer) == [3]


def test_a_graphs_own_store_is_kept(start):
    start(chain(count, store=(own := InMemoryStore())), {})
    assert own.get(("visits",), "count").value == {"n": 1}


def test_the_store_answers_as_langgraphs_own_does(team):
    def answers(store):
        for number, namespace in enumerate([("a", "x"), ("A", "x"), ("a", "y%"), ("ab",)]):
            store.put(namespace, "k\0", {"n": number, "text": "größe"})
        store.put(("a", "x"), "gone", {"n": 9})
        store.delete(("a", "x"), "gone")
        store.put(("ab",), "k\0", {"n": 7})
        found = [store.search(("a",)), store.search(("a",), filter={"n": {"$gt": 0}})]
        return (
            [sorted((each.namespace, each.key, each.value["n"]) for each in f) for f in found],
            len(store.search(("a",), limit=1, offset=1)),
            store.list_namespaces(suffix=("x",)),
            store.list_namespaces(max_depth=1),
            (store.get(("ab",), "k\0").value, store.get(("a", "x"), "gone")),
        )

    assert answers(TeamStore(team.pk, lambda job: job())) == answers(InMemoryStore())


def test_the_store_also_takes_plain_text_as_some_projects_give_it(team):
    store = TeamStore(team.pk, lambda job: job())
    store.put(("notes",), "key", "text")
    assert [each.value for each in store.search(())] == ["text"]


def test_the_start_form_takes_a_context(inline, start, lead, client):
    start(reading(AsModel), {})
    client.force_login(lead)
    for id, context in (("bad", "{limit: 3}"), ("good", '{"limit": 3}')):
        client.post(reverse("thread-start"), {"agent": "hosted", "id": id, "context": context})
    started = Thread.objects.filter(public_id__in=["bad", "good"])
    assert list(started.values_list("context", flat=True)) == [{"limit": 3}]
