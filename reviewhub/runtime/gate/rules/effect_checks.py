"""Refuses a use of `effects` or `project` that can never be true."""

from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.gate.effects.kinds import KINDS
from reviewhub.runtime.gate.rules.cel_evaluator import LOOPS
from reviewhub.runtime.gate.rules.cel_syntax import Call, Literal, Node, Variable
from reviewhub.runtime.gate.rules.conditions import HELPERS
from reviewhub.runtime.gate.rules.outline import Outline
from reviewhub.runtime.gate.rules.spec import BadRule

_FIELDS = ("kind", "target")
_TEXT_TESTS = ("contains", "startsWith", "endsWith", "matches", *HELPERS)
_OTHER_WORDS = {
    **dict.fromkeys(("push", "send", "deploy", "upload"), "publish"),
    **dict.fromkeys(("remove", "rm", "destroy"), "delete"),
    **dict.fromkeys(("exec", "execute", "shell", "command"), "run"),
    **dict.fromkeys(("network", "download", "http"), "fetch"),
    "write": "edit",
    "secret": "sensitive",
    "secrets": "sensitive",
}
# What a part of a condition is known to hold: "effects", one "effect", a list of "kinds", one
# "kind", the "project", or "" for anything else.
Holds = str


def check_effects(outline: Outline) -> None:
    if Variable("effects") in outline.nodes or Variable("project") in outline.nodes:
        _follow(outline.nodes[0], {"effects": "effects", "project": "project"})


def _follow(node: Node, names: dict[str, Holds]) -> Holds:
    match node:
        case Variable(name):
            return names.get(name, "")
        case Call(name, [items, Variable(variable), *body]) if name in LOOPS and body:
            listed = _follow(items, names)
            inner = names | {variable: _item_of(listed)}
            result = [_follow(each, inner) for each in body][-1]
            if name == "map":
                return {"effect": "effects", "kind": "kinds"}.get(result, "")
            return listed if name == "filter" else ""
        case Call(name, operands):
            return _apply(name, operands, [_follow(each, names) for each in operands])
    return ""


def _apply(name: str, operands: tuple[Node, ...], holds: list[Holds]) -> Holds:
    texts = [text for each in operands for text in _texts(each)]
    match name, holds:
        case "[]", ["effects", _] if texts:
            raise _refusal(f"effects is a list, so it has no {texts[0]!r}.", texts[0])
        case "[]", ["effects" | "kinds" as listed, _]:
            return _item_of(listed)
        case ("[]", ["effect", _]) | ("in", [_, "effect"]) if texts:
            if texts[0] not in _FIELDS:
                raise _refusal(f"An effect has a kind and a target, and no {texts[0]!r}.")
            return "kind" if (name, texts[0]) == ("[]", "kind") else ""
        case "[]", ["project" | "kind", _]:
            raise BadRule("condition", f"The {holds[0]} is a text, and has no parts.")
        case "==" | "!=" | "in", _ if {"kind", "kinds"}.intersection(holds):
            for text in texts:
                if text not in KINDS:
                    right = _OTHER_WORDS.get(text.lower(), text.lower())
                    raise _refusal(f"There is no kind {text!r}. {suggest(right, KINDS)}", right)
        case _ if {"effects", "effect"}.intersection(holds):
            if name in _TEXT_TESTS or (name in ("==", "!=", "in") and texts):
                raise _refusal("An effect is not a text: it has a kind and a target.", *texts[:1])
    return ""


def _item_of(listed: Holds) -> Holds:
    return {"effects": "effect", "kinds": "kind"}.get(listed, "")


def _texts(node: Node) -> list[str]:
    value = node.value if isinstance(node, Literal) else None
    return [each for each in (value if isinstance(value, list) else [value]) if type(each) is str]


def _refusal(problem: str, kind: str = "") -> BadRule:
    example = f'effects.exists(e, e.kind == "{kind if kind in KINDS else "publish"}")'
    return BadRule("condition", f"{problem} Write it as in {example}.")
