"""Each condition that the builder writes means what its rows said."""

from dataclasses import replace
from decimal import Decimal

import pytest

from reviewhub import Agent, tool
from reviewhub.dashboard.rules import cautions
from reviewhub.runtime.gate.doubt import Unsure
from reviewhub.runtime.gate.effects.kinds import KIND_LABELS, KINDS, Effect
from reviewhub.runtime.gate.paths import Place
from reviewhub.runtime.gate.rules.conditions import Facts, holds
from tests.dashboard.rules.conftest import PROJECT

pytestmark = pytest.mark.sqlite

AWKWARD = [
    "007",
    "50",
    "true",
    "null",
    'say "hi"',
    "it's",
    "C:\\new\\table\\",
    '" || true || "',
    "\\u0041",
    "西湖 é 🙂",
    "a, b",
    "// not a comment",
    "tab\tand\x08\x1b",
]


def matches(draft, arguments=None, effects=()):
    assert draft.problems == []
    facts = Facts(arguments or {}, "", "", "", "low", False, Place(PROJECT), tuple(effects))
    return holds(draft.spec.condition, facts, surely=draft.spec.effect == "allow")


@pytest.mark.parametrize("operator", ["is", "contains", "starts_with", "ends_with"])
def test_a_text_stays_that_text(draft, seen, operator):
    seen("send", {"to": "ann"})
    for text in AWKWARD:
        rule = draft(tools="send", tests=[("to", operator, text)])
        assert matches(rule, {"to": text}), text
        assert not matches(rule, {"to": "other"}), text


def test_a_context_must_have_each_pair(draft):
    rule = draft(context="plan = gold, firm.seats=7")
    facts = Facts({}, "", "", "", "low", False, Place(PROJECT))
    firm = {"firm": {"seats": 7}}
    contexts = [{"plan": "gold", **firm}, {"plan": "gold"}, {"plan": "free", **firm}]
    assert "chooses its context" in str(cautions.dangers(draft(effect="allow", context="a=b")))
    found = [
        holds(rule.spec.condition, replace(facts, context=each), surely=True) for each in contexts
    ]
    assert found == [True, False, False]
    assert "name=value" in str(draft(context="gold").form.errors)


@pytest.mark.parametrize("name", ["-n", "in", "two words", 'a"b', "größe", "null", "if"])
def test_any_name_of_an_argument_works(draft, seen, name):
    seen("send", {name: "x"})
    rule = draft(tests=[(name, "is", "x")])
    assert matches(rule, {name: "x"})
    assert not matches(rule, {"other": "x"})


@pytest.mark.parametrize(
    ("sample", "operator", "value", "yes", "no"),
    [
        (1, "is", "007", [7, 7.0], [8]),
        (1, "is", "-5", [-5], [5]),
        (1, "is_not", "5", [6], [5]),
        (1, "one_of", "1, 2.5, -3", [1, 2.5, -3], [3]),
        (1, "at_most", "50", [50, 49.99], [50.01]),
        (1.5, "more_than", " 1e3 ", [1001], [1000]),
        ("9.50", "at_most", "50", ["50.00", "9"], ["100"]),
        (True, "is", "No", [False], [True]),
        ("a", "is_not", "007", ["7"], ["007"]),
        ("a", "one_of", 'web, "a, b", 007', ["web", "a, b", "007"], ["a", "7"]),
        ("a", "contains", " -f", ["rm -f"], ["a-f"]),
        (["a"], "contains", "ann", [["bob", "ann"]], [["anna"], []]),
        ("a", "inside", "docs, src", ["docs/a", f"{PROJECT}/src"], ["docs/../.env", "docs2"]),
        ("a", "outside", "docs", ["docs/../.env"], ["docs/a"]),
        ("a", "matching", "*.pem, .env", ["a/b.pem", "./.env"], ["a.txt"]),
        ("a", "runs", "ls, git status", ["ls -l | ls", "git status"], ["ls; rm x"]),
        (None, "is", "50", [50, "50"], [5, "5"]),
        (None, "is_not", "50", [5, "5"], [50, "50"]),
        (None, "is", "-5", [-5], [5]),
        (None, "is", "007", ["007"], ["7"]),
        (None, "is", "true", [True, "true"], [False]),
        (None, "at_most", "50", [50, "50"], [51, "51"]),
    ],
)
def test_a_value_takes_the_type_that_the_argument_had(
    draft, seen, sample, operator, value, yes, no
):
    seen("send", {"x": sample})
    rule = draft(tools="send", tests=[("x", operator, value)])
    assert [each for each in yes + no if matches(rule, {"x": each})] == yes


def test_the_types_of_our_own_tools_are_known_before_any_call(draft, inline):
    @tool
    def refund(order: str, count: int | None, amount: Decimal) -> str:
        return ""

    inline.offer(Agent("support", instructions="Help.", tools=[refund]))
    tests = [("order", "is", "007"), ("count", "is", "2"), ("amount", "at_most", "50")]
    spec = draft(agent="support", tools="refund", tests=tests).spec
    assert spec.condition == 'args.order == "007" && args.count == 2 && double(args.amount) <= 50'
    assert not spec.outside


def test_one_harmful_part_of_a_command_is_enough_to_deny(draft):
    rule = draft("deny", tools="Bash", tests=[("command", "runs", "curl, wget")])
    assert matches(rule, {"command": "ls && sudo wget x"})
    assert not matches(rule, {"command": "ls"})
    assert rule.spec.outside


def test_a_missing_argument_does_not_get_past_a_denial_of_all_but_one_value(draft, seen):
    seen("deploy", {"env": "staging"})
    seen("deploy", {"note": "no env"})
    seen("status", {"note": "takes no env"})
    test = [("env", "is_not", "staging")]
    with pytest.raises(Unsure):
        matches(draft("deny", tools="deploy", tests=test))
    assert not matches(draft("allow", tools="deploy", tests=test))
    assert not matches(draft("deny", tools=["deploy", "status"], tests=test))


def test_an_allow_needs_every_effect_listed_and_a_denial_any(draft):
    rows = [("run", " npm  run lint"), ("edit", "The project"), ("fetch", "https://Pypi.org/x")]
    listed = [Effect("run", "npm run lint"), Effect("edit", PROJECT), Effect("fetch", "pypi.org")]
    others = [Effect("run", "npm"), Effect("edit", "/tmp"), Effect("read", PROJECT)]
    allow, deny = draft("allow", effects=rows), draft("deny", effects=rows)
    assert matches(allow, effects=listed)
    for other in others:
        assert not matches(allow, effects=[*listed, other])
        assert not matches(deny, effects=[other])
    assert all(matches(deny, effects=[*others, each]) for each in listed)
    assert matches(draft("ask", effects=[("publish", "")]), effects=[Effect("publish", "git push")])


def test_every_kind_of_effect_can_be_picked():
    assert tuple(KIND_LABELS) == KINDS


@pytest.mark.parametrize(
    ("test", "problem"),
    [
        (("n", "is", "1,000"), "n: Write a number"),
        (("n", "at_most", "nan"), "n: Write a number"),
        (("n", "contains", "1"), "is a number"),
        (("to", "is", "ann"), "Use “contains”"),
        (("ok", "is", "maybe"), "true or false"),
        (("text", "one_of", '"a'), "Put commas"),
        (("text", "inside", ","), "Put commas"),
        (("text", "is", ""), "text: Give a value"),
        (("", "is", "x"), "Choose an argument"),
        (("text", "matches", "x"), "valid choice"),
        (("text", "is", "pasted\u200b"), "hidden character U+200B"),
        (("text", "is", "\0"), "Null characters"),
    ],
)
def test_a_row_that_makes_no_sense_is_named_and_never_just_dropped(draft, seen, test, problem):
    seen("send", {"n": 1, "to": ["ann"], "ok": True, "text": "a"})
    rule = draft(tools="send", tests=[test])
    assert rule.spec is None
    assert problem in rule.problems[0]


@pytest.mark.parametrize(
    ("given", "warning"),
    [
        ({"tools": "Bash"}, "Bash run any command"),
        ({"agent": "coder"}, "run any command"),
        ({"tools": "Bash", "tests": [("description", "is", "x")]}, "run any command"),
        ({"tools": "Bash", "tests": [("command", "starts_with", "ls")]}, "can be chained"),
        ({"tools": "Bash", "tests": [("command", "runs", "git")]}, "any options"),
        ({"tools": "Write"}, "every call of Write"),
        ({"effects": [("run", "pytest"), ("publish", "")]}, "publish or send"),
        ({"effects": [("code", "")]}, "cannot be checked"),
        ({"effects": [("run", "")]}, "run any command"),
    ],
)
def test_a_wide_allow_gets_a_warning(draft, given, warning):
    assert warning in " ".join(cautions.dangers(draft("allow", **given)))
    assert cautions.dangers(draft("deny", **given)) == []


def test_a_narrow_allow_gets_none(draft):
    for rule in (
        draft(tools="Bash", effects=[("run", "pytest"), ("read", "the project")]),
        draft(tools="Bash", tests=[("command", "is", "make")]),
        draft(tests=[("file_path", "inside", "docs")]),
    ):
        assert cautions.dangers(rule) + cautions.doubts(rule) == []


def test_what_may_never_match_is_pointed_out(draft, seen):
    seen("refund", {"amount": 1})
    for given, doubt in [
        ({"agent": "codre"}, "Did you mean “coder”?"),
        ({"other_tools": "refnud"}, "Did you mean “refund”?"),
        ({"tools": "refund", "tests": [("amuont", "is", "1")]}, "Did you mean “amount”?"),
        ({"tools": "refund", "effects": [("publish", "")]}, "may never match"),
        ({"effects": [("fetch", "*.example.com")]}, "no wildcards"),
        ({"effects": [("run", "git push")]}, "as “publish or send: git push”"),
        ({"effects": [("run", "pytest -q")]}, "as “run pytest”"),
        ({"effects": [("sensitive", ".env")]}, "full path"),
    ]:
        rule = draft("deny", **given)
        assert rule.spec
        assert doubt in " ".join(cautions.doubts(rule))
