"""A field that a call leaves out stays unset, and its default is still judged and shown."""

from pydantic import BaseModel, Field

from reviewhub import Agent, tool
from reviewhub.testing import call, run


class Part(BaseModel):
    count: int = 1


class Drop(BaseModel):
    table: str
    cascade: bool = True
    note: str | None = None
    parts: list[Part] = []
    token: str = Field("the author's own", exclude=True)


def dropper(runs, kind=Drop, **options):
    @tool(**options)
    def drop(o: kind) -> str:
        runs.append(o.model_dump(exclude_unset=True))
        return "Dropped."

    return Agent("dropper", instructions="", tools=[drop])


def dropping(agent, *given, **options):
    return run(agent, "go", model=[*(call("drop", o=each) for each in given), "done"], **options)


def test_a_rule_sees_the_default(runs):
    rules = [
        {"name": "Any", "effect": "allow", "tool": "drop"},
        {"name": "No", "effect": "deny", "condition": "has(args.o.cascade) && args.o.cascade"},
    ]
    dropping(dropper(runs), {"table": "a"}, {"table": "b", "cascade": False}, rules=rules)
    assert runs == [{"table": "b", "cascade": False}]


def test_the_card_shows_the_defaults_and_a_changed_one_asks_again(runs):
    class Later(Drop):
        cascade: bool = False

    t = dropping(dropper(runs), {"table": "a", "parts": [{"count": 2}, {}]})
    assert t.pending[0].details == {"defaults": {"o.cascade": True, "o.parts.1.count": 1}}
    t._graph = dropper(runs, Later)
    t.pending[0].allow_once()
    assert (runs, t.pending[0].details["defaults"]["o.cascade"]) == ([], False)
    t.pending[0].allow_once()
    assert runs == [{"table": "a", "parts": [{"count": 2}, {}]}]


def test_an_edit_that_leaves_a_field_out_runs_without_another_card(runs):
    t = dropping(dropper(runs), {"table": "a", "cascade": False})
    assert t.pending[0].allow_once({"o": {"table": "b"}}).status == "done"
    assert runs == [{"table": "b"}]


def test_a_default_that_is_spelled_out_gives_the_same_key(runs):
    agent = dropper(runs, ask=False, key=["o"])
    dropping(agent, {"table": "a"}, {"table": "a", "cascade": True})
    assert runs == [{"table": "a"}]


def test_a_hook_reads_the_defaults_and_sets_only_what_it_changes(runs):
    def explain(state, ctx):
        given = ctx.call.arguments["o"]
        given["note"] = f"cascade is {given['cascade']}"

    dropping(dropper(runs, ask=False).add_hook("before_tool", explain), {"table": "a"})
    assert runs == [{"table": "a", "note": "cascade is True"}]
