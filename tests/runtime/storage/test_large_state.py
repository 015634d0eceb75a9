"""A large state is copied a field at a time, and a node cannot tell."""

import copy
import json
from typing import Any, TypedDict

import pytest

from reviewhub import ask, llm
from reviewhub.runtime.basics import codec
from reviewhub.testing import run
from tests.runtime.conftest import line

ROWS = [{"text": "x" * 1000} for _ in range(100)]


class State(TypedDict):
    n: int
    kept: Any
    rows: list[dict[str, str]]


def test_a_field_that_no_node_reads_is_not_copied(monkeypatch):
    copied, plain = [], codec.copy
    steps = dict.fromkeys("abc", lambda state: {"n": state["n"] + 1})
    graph = line(State, first=lambda state: copied.clear(), inner=line(State, **steps), **steps)
    monkeypatch.setattr(codec, "copy", lambda value: copied.append(value) or plain(value))
    assert run(graph, {"n": 0, "rows": ROWS}).state["n"] == 6
    assert ROWS[0] not in copied


@pytest.mark.parametrize(
    "reach",
    [
        lambda s: s["rows"],
        lambda s: s.get("rows"),
        lambda s: s.pop("rows"),
        lambda s: s.popitem()[1],
        lambda s: s.setdefault("rows", []),
        lambda s: next(iter(s.values())),
        lambda s: next(iter(s.items()))[1],
        lambda s: {**s}["rows"],
        lambda s: dict(s)["rows"],
        lambda s: (s | {})["rows"],
        lambda s: ({} | s)["rows"],
        lambda s: (lambda **given: given["rows"])(**s),
        lambda s: s.copy()["rows"],
        lambda s: copy.copy(s)["rows"],
        lambda s: copy.deepcopy(s)["rows"],
    ],
)
def test_changing_it_in_place_reaches_no_later_node(reach):
    def spoil(state):
        reach(state)[0]["text"] = "spoiled"

    graph = line(State, a=spoil, b=lambda state: {"kept": state["rows"][0]})
    assert run(graph, {"rows": ROWS}).state["kept"] == ROWS[0]


def test_the_whole_state_can_be_returned_nested_and_passed_on():
    inner = line(State, name="inner", a=lambda state: {"n": len(state["rows"])})
    graph = line(State, a=lambda s: s, b=lambda s: {"kept": [s], "n": inner.invoke(s)["n"]})
    assert run(graph, {"rows": ROWS}).state == {"rows": ROWS, "kept": [{"rows": ROWS}], "n": 100}


def test_a_subgraphs_state_reads_the_same_after_a_pause():
    def inside(state):
        llm(json.dumps(state))
        return {"kept": ask("Sure?")}

    inner = line(State, name="inner", options={"defaults": {"n": 1, "kept": 2}}, a=inside)
    t = run(line(State, inner=inner), {"rows": [], "kept": 3}, model=["Hm."])
    assert t.pending[0].answer("Yes").state["kept"] == "Yes"
