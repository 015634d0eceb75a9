"""Input, tools and model replies as they come in real projects."""

import json
from typing import Annotated, NotRequired

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.channels import DeltaChannel
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import add_messages
from langgraph.prebuilt import ToolNode
from pydantic import BaseModel
from typing_extensions import TypedDict

from reviewhub.api.live.feed import Feed, before_latest_input
from reviewhub.core import bus
from reviewhub.refusals import Invalid
from reviewhub.runner.actions import continue_thread, fork_thread
from reviewhub.runner.engines import engine_for
from reviewhub.threads import history
from tests.integrations.langgraph.graphs import Scripted, chain


def one_node(state_schema, node):
    return StateGraph(state_schema).add_node("node", node).add_edge(START, "node").compile()


class Mail(TypedDict):
    subject: str
    copy_to: str | None


class Typed(TypedDict):
    mail: Mail
    count: int


class Address(BaseModel):
    city: str
    floor: int = 0


class Modelled(BaseModel):
    address: Address | None = None
    count: int = 0


@pytest.mark.parametrize(
    ("schema", "input"),
    [
        (Typed, {"mail": {"subject": "Hi"}}),
        (Typed, {"mail": None, "count": 2.0, "trace": "ignored"}),
        (Modelled, {"address": {"city": "Oslo", "floor": "2"}, "count": "3"}),
    ],
)
def test_input_that_langgraph_takes_is_taken(start, schema, input):
    got = []
    graph = one_node(schema, got.append)
    graph.invoke(input)
    assert (start(graph, input).status, got[1]) == ("done", got[0])


@pytest.mark.parametrize(
    ("input", "problem"),
    [({"address": {}}, "'address', at city"), ({"count": 1, "adress": {}}, "mean 'address'")],
)
def test_other_input_is_refused_by_the_name_of_its_fault(start, input, problem):
    with pytest.raises(Invalid, match=problem):
        start(one_node(Modelled, print), input)


def _merge_messages(messages, writes):
    for write in writes:
        messages = add_messages(messages, write)
    return messages


class Deep(TypedDict):
    messages: Annotated[list, DeltaChannel(_merge_messages, snapshot_frequency=3)]
    files: NotRequired[dict]


def test_a_delta_transcript_takes_text_and_shows_whole(inline, start, lead):
    inner = one_node(Deep, lambda state: {"messages": [AIMessage("From inside.")]})

    def answer(state):
        inner.invoke({"messages": [("user", "Look it up.")]})
        return {"messages": [AIMessage(f"Heard {len(state['messages'])}.")]}

    thread = start(one_node(Deep, answer), "one")
    agent = inline.catalog.agents["hosted"]
    assert engine_for(agent).takes_text(agent)
    for text in ("two", "three"):
        continue_thread(lead, thread, text)
        inline.run()
    thread.refresh_from_db()
    fork = fork_thread(lead, thread, thread.head)
    inline.run()
    continue_thread(lead, fork, "four")
    inline.run()
    said = json.dumps(inline.state(fork)["messages"])
    assert all(each in said for each in ("one", "Heard 3.", "three", "Heard 7."))
    last_inside = thread.checkpoints.filter(node="node/node").latest("pk")
    assert "From inside." in json.dumps(history.writes_of(thread, last_inside))


def test_text_streams_masked_and_is_in_the_event_stream(start, monkeypatch):
    hints = []
    monkeypatch.setattr(bus._outbox, "put", hints.append)
    model = GenericFakeChatModel(messages=iter(["unseen", "The key is open sesame, I think."]))

    def write(state):
        model.with_config(tags=["nostream"]).invoke("Think.")
        return {"topic": model.invoke("Write.").text}

    thread = start(chain(("outer", chain(write))), {}, secrets={"key": "open sesame"})
    pieces = [each for each in hints if each.kind == "text"]
    whole = thread.mask("The key is open sesame, I think.")
    assert len(pieces) > 3 and "".join(each.text for each in pieces) == whole
    assert {each.node for each in pieces} == {"outer/write"}
    events = Feed(thread, before_latest_input(thread)).read().split("\n\n")
    texts = [json.loads(e.partition("data: ")[2])["text"] for e in events if "event: text" in e]
    assert texts == [whole]


class Patch(BaseModel):
    name: str | None = None
    phone: str | None = None


@pytest.mark.parametrize("edit", [None, {"patch": {"phone": "2"}, "tags": ["a"]}])
def test_unset_fields_stay_unset_and_a_list_as_text_is_decoded(inline, start, reviewer, edit):
    got = []

    @tool
    def update(patch: Patch, tags: list[str]) -> str:
        """Change a contact."""
        got.append((patch.model_dump(exclude_unset=True), tags))
        return "changed"

    model = Scripted(turns=[[("update", {"patch": {"phone": "1"}, "tags": '["a"]'})], "Done."])
    asks = HumanInTheLoopMiddleware({"update": True})
    (card,) = inline.pending(start(create_agent(model, [update], middleware=[asks]), "go"))
    assert card.arguments == {"patch": {"phone": "1"}, "tags": ["a"]}
    inline.decide(reviewer, card, arguments=edit)
    assert got == [({"phone": "2" if edit else "1"}, ["a"])]


def test_a_long_result_is_cut_for_the_model_and_kept_whole(inline, start):
    @tool
    def dump() -> str:
        """Read everything."""
        return "x" * 1_500_000

    model = Scripted(turns=[[("dump", {})], "Done."])
    thread = start(create_agent(model, [dump]), "go")
    assert len(model.seen[-1].text) < 210_000 and "Cut here" in model.seen[-1].text
    assert len(inline.state(thread)["messages"][2]["content"][0]["content"]) == 1_500_000


TWINS = [{"id": "same", "name": "look", "args": {"service": name}} for name in "ab"]


class Replying(Scripted):
    first: AIMessage

    def _generate(self, messages, *args, **options):
        result = super()._generate(messages)
        if not any(message.type == "ai" for message in messages):
            result.generations[0].message = self.first
        return result


def test_two_calls_with_one_id_each_get_their_own_result(start, ops):
    model = Replying(turns=["", "Done."], first=AIMessage("", tool_calls=TWINS))
    start(create_agent(model, [ops.look]), "go")
    assert sorted(ops.ran) == ["look a", "look b"]
    assert [each.tool_call_id for each in model.seen[2:]] == ["same", "same_2"]


def test_so_do_two_that_a_node_wrote_itself(start, ops):
    builder = StateGraph(MessagesState).add_sequence(
        [
            ("write", lambda state: {"messages": [AIMessage("", tool_calls=TWINS)]}),
            ("tools", ToolNode([ops.look])),
        ]
    )
    assert start(builder.add_edge(START, "write").compile(), "go").status == "done"
    assert sorted(ops.ran) == ["look a", "look b"]


def test_a_call_that_was_cut_short_is_not_run(start, ops):
    cut = AIMessage("", tool_calls=TWINS[:1], response_metadata={"stop_reason": "max_tokens"})
    thread = start(create_agent(Replying(turns=[""], first=cut), [ops.look]), "go")
    assert (thread.status, ops.ran) == ("failed", [])
    assert "cut short (max_tokens)" in thread.error


@pytest.mark.parametrize("mounted", [True, False])
def test_a_subgraph_that_keeps_no_checkpoints_runs(inline, start, mounted):
    inner = chain(("inner", lambda state: {"topic": "done"}), checkpointer=False)
    thread = start(chain(("outer", inner if mounted else lambda state: inner.invoke(state))), {})
    assert (thread.status, inline.state(thread)["topic"]) == ("done", "done")


def test_a_fork_is_not_offered_a_result_that_would_lose_its_artifact(inline, start, lead):
    @tool(response_format="content_and_artifact")
    def search() -> tuple[str, list]:
        """Search."""
        return "found", [1, 2]

    thread = start(create_agent(Scripted(turns=[[("search", {})], "Done."]), [search]), "go")
    fork = fork_thread(lead, thread, thread.checkpoints.filter(node="model").earliest("pk").pk)
    inline.run()
    assert [(card.source, card.offers) for card in inline.pending(fork)] == [
        ("repeat", ["allow_once", "deny"])
    ]
