import json

import pytest

from reviewhub.runtime.gate.doubt import Unsure
from reviewhub.runtime.gate.paths import Place
from reviewhub.runtime.gate.rules.checks import check
from reviewhub.runtime.gate.rules.conditions import Facts, holds
from reviewhub.runtime.gate.rules.inventory import Inventory
from reviewhub.runtime.gate.rules.outline import Outline
from reviewhub.runtime.gate.rules.spec import BadRule, Spec

ADDRESSES = [f"user{n}@example.{'org' if n % 2 else 'com'}" for n in range(10_000)]
TOO_COSTLY = "its condition takes too much work on arguments this large"


def facts(**args):
    return Facts(args, "ops", "pay", "default", "low", False, Place("/home/ann/site"))


def answer(condition, **args):
    """True, False, or the cause for which the rule would ask."""
    try:
        return holds(condition, facts(**args), surely=False)
    except Unsure as unsure:
        return str(unsure)


def check_condition(condition, **fields):
    check(Spec("r", "", "deny", condition=condition, outside=True, **fields), Inventory())


@pytest.mark.parametrize(
    "condition",
    [
        "1 + 2 * 3 == 7 && 1 -1 == 0 && 0x10 == 16 && 2e1 == 20 && .5 < 1u",
        "-7 / 2 == -3 && -7 % 2 == -1 && 7 % -2 == 1 && 1.0 / 0.0 > 1e308",
        "true || false && false",
        "(read_only ? 1 : risk == 'low' ? 2 : 3) == 2 // a comment",
        r"""'\x41\u00e9' == "Aé" && r'\d' == '\\d' && '''a'b''' == "a'b" && b'a' < b'b'""",
        "[1, 2,] + [3] == [1, 2, 3] && {'a': [1], 'b': null,} == {'b': null, 'a': [1.0]}",
        "has(args.user.name) && !has(args.user.age) && 'user' in args && args['user'].tags[1] == 2",
        "args.user.exists(key, key == 'tags') && args.user.tags.exists_one(n, n > 1)",
        "[1, 2, 3].filter(n, n > 1).map(n, n * 2) == [4, 6] && [1, 2].map(n, n > 1, -n) == [-2]",
        "[].all(n, false) && [[1], [2]].all(n, n.all(n, n > 0))",
        "' Éa '.trim().upperAscii() == 'ÉA' && 'ÉA'.lowerAscii() == 'Éa'",
        "'a,b,c'.split(',', 2).join('+') == 'a+b,c' && 'aaa'.replace('a', 'b', 2) == 'bba'",
        "'abc'.contains('b') && 'abc'.startsWith('a') && !'abc'.endsWith('b')",
        r"'né'.matches(r'^\w+$') && 'xANN'.matches('(?i)ann') && !'a\n'.matches('a$')",
        "int('12') == 12 && int(-1.9) == -1 && double('1.5') == 1.5 && string(1.5) == '1.5'",
        "string(1 == 1) == 'true' && bool('True') && bool(true) && type(true) == bool",
        "type(1) == int && type(1.0) == double && type(args.user) == map && dyn(1) == 1",
        "timestamp('2024-01-01T00:00:00Z') + duration('1h') == timestamp('2024-01-01T01:00:00Z')",
        "!(false && args.absent) && !(args.absent && false) && (args.absent || true)",
    ],
)
def test_cel_means_what_it_always_has(condition):
    check_condition(condition)
    assert answer(condition, user={"name": "ann", "tags": [1, 2]}) is True


@pytest.mark.parametrize(
    ("sum_", "total"),
    [
        *[("args.qty * args.price", 7.5), ("args.price * args.qty", 7.5)],
        *[("args.qty + args.price", 5.5), ("args.qty - args.price", 0.5)],
        *[("args.qty / args.price", 1.2), ("args.qty % args.price", 0.5)],
        *[("args.qty / 2", 1), ("-args.price", -2.5), ("args.wei + 1 - args.wei", 1)],
    ],
)
def test_numbers_of_any_kind_and_size_mix(sum_, total):
    condition = f"{sum_} == {total} && {sum_} > -3 && {sum_} <= 7.5"
    assert answer(condition, qty=3, price=2.5, wei=10**30) is True


def test_text_is_measured_in_characters():
    assert answer("'日本'.size() == 2 && size(args.x) == 3", x="é日😀") is True
    assert answer("args.x.substring(1, size(args.x)) == '日😀'", x="é日😀") is True
    assert answer("size(bytes('日本')) == 6") is True


@pytest.mark.parametrize(
    ("condition", "x"),
    [
        *[("args.x == true", "true"), ("args.x == true", 1), ("args.x != true", "true")],
        *[("0 == args.x", False), ("args.x > 100", "500"), ("args.x >= 1", True)],
        *[("args.x in [1, 2]", "1"), ("args.x in [1, 2]", True), ("args.x in [1, 'a']", True)],
        *[("args.x in [null, 'a']", 1), ("args.x in {'80': 1}", 80), ("1 in args.x", [2, "1"])],
        *[("args.x == [1]", ["1"]), ("args.x == {'a': true}", {"a": 1}), ("args.x == 'a'", ["a"])],
        *[("args.x.exists(n, n == 1)", [2, "1"]), ("size(args.x.filter(n, n == 1)) > 0", [1, "1"])],
        *[("args.x == 1 || args.x == 2", "1"), ("args.x[0] == 1 || args.x[1] == 'a'", ["1", "b"])],
    ],
)
def test_comparing_unlike_types_asks(condition, x):
    assert answer(condition, x=x).startswith("it compares ")


@pytest.mark.parametrize(
    ("condition", "x", "expected"),
    [
        *[("args.x == 1", 1.0, True), ("args.x in [1, 2]", 2.0, True)],
        *[("args.x == null", "a", False), ("args.x != 1", None, True)],
        *[("args.x in [1, 'a']", "b", False), ("args.x in [1, 'a']", 1, True)],
        ("args.x == 'x' || read_only || 1 == args.x", "y", False),
        ("args.x == true || args.x == 'true'", False, False),
        ("args.x != 'x' && args.x != 1", 2, True),
        ("args.x == 1 && false", "1", False),
        ("type(args.x) == int && args.x > 5", "9", False),
        ("args.x.exists(n, n == 1)", ["1", 1], True),
        ("args.x == [1, 2]", ["1", 3], False),
    ],
)
def test_a_comparison_that_is_certain_or_expects_both_types_is_answered(condition, x, expected):
    assert answer(condition, x=x) is expected


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("args.absent == 1", "the call has no 'absent'"),
        ("args[args.x] == 'hunter22'", "a key that it reads is missing"),
        ("args.x == 1", "it compares a text with a number"),
        ("args.x", "its condition gave neither true nor false"),
        ("[1][-1] == 1", "a list or text is shorter than its condition expects"),
        ("1.5 / 0 > 1", "its arithmetic overflowed or divided by zero"),
        ("'a'.matches(args.x + '(')", "a pattern is not a regular expression"),
        ("args.x ==", "its condition is not valid CEL"),
        *[
            (condition, "an argument is not of the type that its condition expects")
            for condition in (
                *("int(args.x) > 1", "args.x * 2 == ''", "true + 1 == 2", "'h' in args.x"),
                *("args.x.all(c, true)", "[args.x].contains('a')", "args.x.startsWith(['h'])"),
                *("double('nan') > 1", "args.broken.matches('a')"),
            )
        ],
    ],
)
def test_a_failure_names_its_cause_and_never_a_value(condition, cause, caplog):
    assert answer(condition, x="hunter22", broken="a\ud800") == cause
    assert "hunter22" not in caplog.text


def test_large_arguments_get_the_right_answer():
    assert answer("size(args.to.filter(a, a.endsWith('.org'))) == 5000", to=ADDRESSES) is True
    assert answer("args.to.all(a, a.matches('^user[0-9]+@'))", to=ADDRESSES) is True
    assert answer("args.x.matches('AKIA[0-9A-Z]{16}')", x="a" * 1_000_000) is False
    assert answer(f"args.x.matches('{'b' * 100}')", x="a" * 300_000) is False
    assert answer("args.x.matches('(a+)+$')", x="a" * 50_000 + "!") is False
    assert answer("args.x.all(p, path_inside(p, '.'))", x=ADDRESSES[:1000]) is True
    patterns = json.dumps([f"*.key{n}" for n in range(20)])
    assert answer(f"shell_touches(args.x, {patterns})", x=" ".join(ADDRESSES[:50])) is False


@pytest.mark.parametrize(
    "condition",
    [
        "args.to.all(a, args.to.all(b, true))",
        "args.to.exists(a, args.to.exists(b, b > 1)) || true",
        "args.to.all(a, a in args.to)",
        "args.to.map(a, args.to) == args.to.map(a, args.to)",
        "args.to.exists(a, args.text.contains(a))",
        "args.text.replace('', args.text) == ''",
        "args.to.join(args.text) == ''",
        "args.text.matches('[ab]*a[ab]{1000}c')",
        r"args.to.exists(a, 'x'.matches(a + r'\pL'))",
        "args.to.exists(a, path_matches(a, ['.env', '*.pem', 'keys/**']))",
        "path_matches(args.text.substring(0, 4000), '*a*a*a*a*b')",
        "args.to.exists(a, shell_runs('cat ' + a, 'rm'))",
    ],
)
def test_past_the_cost_limit_a_rule_asks(condition):
    assert answer(condition, to=ADDRESSES, text="a" * 100_000) == TOO_COSTLY


def test_the_cost_is_the_same_when_commands_have_been_parsed_before():
    call = facts(commands=[f"echo {letter * 10_000}" for letter in "abcdefgh"])
    for _ in range(2):
        with pytest.raises(Unsure, match=TOO_COSTLY):
            holds("args.commands.exists(c, shell_runs(c, 'rm'))", call, surely=False)


@pytest.mark.parametrize(
    ("condition", "problem"),
    [
        ("read_only == 'true'", "compares a boolean with a text"),
        ("risk > 1", "compares a text with a number"),
        ("tool == ['a', 'b']", "compares a text with a list"),
        ("args.a == 1 || size(args.to) in ['1', '2']", "compares a number with a text"),
        ("type(args.a) == 'int'", "compares a type with a text"),
        ("size(args.to)", "true or false"),
    ],
)
def test_a_condition_that_always_fails_is_refused_but_can_be_switched_off(condition, problem):
    with pytest.raises(BadRule, match=problem):
        check_condition(condition)
    check_condition(condition, enabled=False)


@pytest.mark.parametrize(
    ("condition", "problem"),
    [
        ("args.a &&\n(", "line 2, column 1: it ends too soon"),
        (r"args.a == '\d'", "column 11: .* is not a valid text"),
        ("has(args)", r"as in has\(args.path\)"),
        ("args.to.all(a)", "all is written as in"),
    ],
)
def test_a_mistake_in_the_syntax_is_located(condition, problem):
    with pytest.raises(BadRule, match=problem):
        check_condition(condition)


def test_a_loop_variable_may_have_the_name_of_another():
    condition = "args.x.exists(risk, risk == 5) && args.y.exists(size, size == 'XL')"
    check_condition(condition)
    assert answer(condition, x=[5], y=["XL"]) is True


@pytest.mark.parametrize(
    ("condition", "arguments", "reads_any"),
    [
        ("has(args.a) && args['b'].c == 'args.d' && 'e' in args // args.f", {"a", "b", "e"}, False),
        ("args.exists(key, args[key] == args.a)", {"a"}, True),
        ("[args].exists(all, all.a == 1)", set(), True),
        ("", set(), False),
    ],
)
def test_an_outline_knows_which_arguments_are_read(condition, arguments, reads_any):
    outline = Outline(condition)
    assert (set(outline.arguments), outline.reads_any_argument) == (arguments, reads_any)
