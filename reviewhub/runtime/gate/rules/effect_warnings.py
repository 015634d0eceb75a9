"""Warns of a condition on effects or commands that probably does not say what its author meant."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from reviewhub.runtime.gate.doubt import Unsure
from reviewhub.runtime.gate.effects.arguments import effects_of
from reviewhub.runtime.gate.effects.kinds import KINDS, ORDINARY, Effect
from reviewhub.runtime.gate.paths import Place
from reviewhub.runtime.gate.rules.cel_syntax import Call, Literal, Node, Variable
from reviewhub.runtime.gate.rules.conditions import Facts, holds
from reviewhub.runtime.gate.rules.outline import Outline
from reviewhub.runtime.gate.rules.spec import Spec

_PLACE = Place("/project")
_COMMAND = Call("[]", (Variable("args"), Literal("command")))


def effect_warnings(spec: Spec, outline: Outline) -> list[str]:
    found = _about_parts(spec, outline)
    if spec.effect == "allow" and Variable("effects") in outline.nodes:
        return [*dict.fromkeys(found), *_risky_kinds_allowed(spec, outline)]
    return list(dict.fromkeys(found))


def _about_parts(spec: Spec, outline: Outline) -> Iterator[str]:
    allows, kinds = spec.effect == "allow", _compared_with(outline, "kind")
    for node in outline.nodes:
        match node:
            case Call("startsWith" | "contains" | "endsWith" as test, [text, _]):
                if allows and text == _COMMAND:
                    yield f"With {test}, another command can be chained to this. Test effects."
            case Call("path_matches" | "path_inside", [Call("[]", [_, Literal("target")]), _]):
                if "edit" in kinds or ("read" in kinds and not allows):
                    yield (
                        "The target of a read or an edit in the project is the project, not the "
                        "file. Test the path's argument, or use shell_touches."
                    )
    match outline.nodes[:1]:
        case [Call("all", [Variable("effects"), *_])] if not allows:
            yield "With all, a call that also does something else is not stopped. Use exists."
    for target in _compared_with(outline, "target"):
        if target == "the project":
            yield "No target is 'the project'. Write e.target == project."
        elif kinds == ["run"] and not target.startswith(("with ", "the skill ", ".", "/")):
            read = effects_of((("command", "runs"),), {"command": target}, _PLACE)
            if all(each.kind != "run" for each in read):
                yield f"The kind of {target!r} is {read[0].kind}, not run."


def _risky_kinds_allowed(spec: Spec, outline: Outline) -> Iterator[str]:
    """Those that the rule lets through without naming them, as `!effects.exists(...)` does."""
    facts = Facts({}, spec.agent, spec.tool, spec.team, "high", False, _PLACE)
    expected, passing = (*ORDINARY, *_compared_with(outline, "kind")), []
    for kind in KINDS:
        if kind not in expected:
            with suppress(Unsure):
                alone = replace(facts, effects=(Effect(kind, "anything"),))
                passing += [kind] if holds(spec.condition, alone, surely=True) else []
    if passing:
        yield f"It also allows these kinds of effect, with nobody asked: {', '.join(passing)}."


def _compared_with(outline: Outline, field: str) -> list[str]:
    """The texts that an effect's kind or target is compared with."""

    def is_field(node: Node) -> bool:
        match node:
            case Call("[]", [Variable(name), Literal(key)]):
                return key == field and name in outline.loop_variables
        return False

    others = (other for _, left, each in outline.comparisons if is_field(left) for other in each)
    values = (other.value for other in others if isinstance(other, Literal))
    return list(dict.fromkeys(value for value in values if isinstance(value, str)))
