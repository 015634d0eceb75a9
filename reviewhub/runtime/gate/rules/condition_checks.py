"""Refuses a condition that is not CEL, that always fails, or whose patterns can never match."""

import re
from contextlib import suppress

from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.gate import path_spellings as spellings
from reviewhub.runtime.gate.budget import Budget, OverBudget
from reviewhub.runtime.gate.cards import RISKS
from reviewhub.runtime.gate.doubt import Unsure
from reviewhub.runtime.gate.rules.cel_evaluator import LOOPS, TYPES, Evaluator
from reviewhub.runtime.gate.rules.cel_functions import FUNCTIONS, regular_expression
from reviewhub.runtime.gate.rules.cel_mistakes import correct
from reviewhub.runtime.gate.rules.cel_operators import kind
from reviewhub.runtime.gate.rules.cel_syntax import BadSyntax, Call, Literal, Variable, parse
from reviewhub.runtime.gate.rules.conditions import HELPERS, VARIABLES
from reviewhub.runtime.gate.rules.outline import SAMPLE_CALL, Outline
from reviewhub.runtime.gate.rules.patterns import COMMAND_HELPERS, may_be_one_path, meant
from reviewhub.runtime.gate.rules.spec import BadRule
from reviewhub.runtime.gate.rules.writing import literal

_ESCAPED_PATH = re.compile(r"(?:[A-Za-z]:|%\w+%|~)[\a\b\f\n\r\t\v]")


def check_syntax(source: str) -> None:
    try:
        tree = parse(source)
    except BadSyntax as error:
        problem = f"It is not valid CEL {error}."
        raise BadRule("condition", f"{problem} {_corrections(source)}".strip()) from None
    outline = Outline(source)
    for node in outline.nodes:
        match node:
            case Call("[]", [Variable("e" | "effect" as name), Literal("kind" | "target")]) if (
                name not in outline.loop_variables
            ):
                example = 'effects.exists(e, e.kind == "publish")'
                raise BadRule(
                    "condition", f"There is no variable {name!r}. Write it as in {example}."
                )
            case Variable(name) if name not in (*VARIABLES, *TYPES, *outline.loop_variables):
                known = f"{suggest(name, VARIABLES)} An argument is written args.{name}."
                problem = _corrections(source) or f"There is no variable {name!r}. {known}"
                raise BadRule("condition", problem)
            case Call(name, [_, Variable(), _]) if name in LOOPS:
                pass
            case Call("map", [_, Variable(), _, _]) | Call("has", [Call("[]", [_, Literal()])]):
                pass
            case Call(name) if name in (*LOOPS, "has"):
                example = "has(args.path)" if name == "has" else f"args.to.{name}(x, x != '')"
                raise BadRule("condition", f"{name} is written as in {example}.")
            case Call(name, operands) if name in HELPERS and len(operands) != 2:
                raise BadRule("condition", f"{name} takes a value, and one text or a list of them.")
            case Call("matches", [_, Literal(str(pattern))]):
                try:
                    regular_expression(pattern)
                except Unsure:
                    problem = f"{pattern!r} is not a regular expression."
                    raise BadRule("condition", problem) from None
            case Call(name) if name.isidentifier() and name != "in":
                if name not in (functions := (*HELPERS, *FUNCTIONS)):
                    advice = _corrections(source) or suggest(name, functions)
                    raise BadRule("condition", f"There is no function {name!r}. {advice}")
    for risk in outline.compared_with("risk"):
        if risk not in RISKS:
            raise BadRule("condition", f"There is no risk {risk!r}. {suggest(risk, RISKS)}")
    with suppress(Unsure, OverBudget):
        if not isinstance(Evaluator(Budget(), {}).value(tree, SAMPLE_CALL), bool):
            raise BadRule("condition", "It must come out as true or false.")


def check_kinds(outline: Outline) -> None:
    """Refuse a condition that would fail, and so ask, whatever the call."""
    if outline.nodes and outline.kind_of(outline.nodes[0]) not in (None, kind(True)):
        raise BadRule("condition", "It must come out as true or false.")
    for _, left, others in outline.comparisons:
        ours, theirs = outline.kind_of(left), [outline.kind_of(other) for other in others]
        if ours and theirs and None not in theirs and ours not in theirs:
            raise BadRule("condition", f"It compares {ours} with {theirs[0]}, which always fails.")


def check_texts(outline: Outline, effect: str) -> None:
    """Refuse a text in the condition that does not say what it seems to."""
    for helper, text, listed, negated in outline.patterns():
        if not text.strip():
            raise BadRule("condition", f"{helper} is given an empty text, which always fails.")
        if helper not in COMMAND_HELPERS:
            _check_spelling(helper, text, lets_through=(effect == "allow") != negated)
            if may_be_one_path(text, listed=listed):
                continue
        if (right := meant(helper, text)) != (text,):
            raise BadRule("condition", _not_a_list(helper, text, right))
    for node in outline.nodes:
        match node:
            case Call("matches", [_, Literal(str(pattern))]) if "\b" in pattern:
                raise BadRule(
                    "condition", r"CEL reads \b as a backspace. Put an r before the text."
                )
            case Literal(value):
                for text in value if isinstance(value, list) else [value]:
                    if isinstance(text, str) and _ESCAPED_PATH.match(text):
                        raise _swallowed_backslash(text, "Put an r before the text")


def text_warnings(outline: Outline) -> list[str]:
    return [
        f"{helper} reads {literal(text)} as one path. For several, write "
        f"{literal(meant(helper, text))}."
        for helper, text, listed, _ in outline.patterns()
        if helper not in COMMAND_HELPERS
        and may_be_one_path(text, listed=listed)
        and not (listed and may_be_one_path(text, listed=False))
    ]


def _corrections(source: str) -> str:
    found = correct(source, VARIABLES)
    whole = [f"Try: {found.condition}"] if found.mistakes and found.condition else []
    return " ".join(found.mistakes + whole)


def _check_spelling(helper: str, text: str, lets_through: bool) -> None:
    right = spellings.respell(text)
    if spellings.ESCAPES.keys() & set(text):
        raise _swallowed_backslash(text, f"Write {literal(right)}")
    if name := spellings.variable_in(right):
        raise BadRule("condition", f"The hub does not know {name}. Write the folder out in full.")
    # Other spellings are understood only where that stops more calls. A folder's backslashes,
    # unlike a pattern's, are never escapes, so they need no guess.
    plain = text.replace("\\", "/") if helper == "path_inside" else text
    if "/" in text and "*" in text:
        plain = text.partition("*")[0].replace("\\", "/") + text[text.index("*") :]
    if lets_through and right != text and (right != plain and not plain.startswith("//")):
        raise BadRule("condition", f"To let calls through, write this path as {literal(right)}.")
    if helper == "path_inside" and any("*" in each for each in meant(helper, right)):
        fix = literal(f"{right.removesuffix('/**').rstrip('/')}/**")
        raise BadRule("condition", f"path_inside takes no wildcards. Use path_matches with {fix}.")


def _swallowed_backslash(text: str, fix: str) -> BadRule:
    letter = next(spellings.ESCAPES[each] for each in text if each in spellings.ESCAPES)
    problem = f"CEL reads the \\{letter} in a path as one special character, such as a tab."
    return BadRule("condition", f"{problem} {fix}.")


def _not_a_list(helper: str, text: str, right: tuple[str, ...]) -> str:
    what = "command, with no wildcards" if helper in COMMAND_HELPERS else "path"
    problem = f"{helper} reads {literal(text)} as one plain {what}, so it would never match."
    if helper == "shell_runs" and " | " in text:
        problem += " To need both sides of a pipe, call it for each, with && between."
    elif helper not in COMMAND_HELPERS and may_be_one_path(text, listed=True):
        problem += " If it really is one path, put it in square brackets."
    return f"{problem} Write {literal(right if len(right) > 1 else right[0])}."
