"""What a condition mentions, read from its tree without running it."""

from collections.abc import Iterator
from contextlib import suppress

from reviewhub.runtime.gate.rules.cel_evaluator import LOOPS
from reviewhub.runtime.gate.rules.cel_operators import ORDERINGS, kind
from reviewhub.runtime.gate.rules.cel_syntax import (
    BadSyntax,
    Call,
    Literal,
    Node,
    Variable,
    parse,
    walk,
)
from reviewhub.runtime.gate.rules.conditions import HELPERS, Facts

_EQUALITIES = ("==", "!=", "in")
SAMPLE_CALL = Facts({}, "", "", "", "low", False).variables()
# The functions whose kind of result does not depend on what they are given.
_RESULT_KINDS = {
    **dict.fromkeys((*_EQUALITIES, *ORDERINGS, *HELPERS, "has", "all", "exists"), kind(True)),
    **dict.fromkeys(("!", "&&", "||", "contains", "startsWith", "endsWith", "matches"), kind(True)),
    **dict.fromkeys(("string", "lowerAscii", "upperAscii", "trim", "replace", "join"), kind("")),
    **dict.fromkeys(("size", "int", "uint", "double"), kind(0)),
    "type": kind(type),
}


class Outline:
    """What a condition mentions. One that is empty or not valid CEL mentions nothing."""

    def __init__(self, source: str) -> None:
        self.nodes: list[Node] = []
        with suppress(BadSyntax):
            self.nodes = list(walk(parse(source)))
        self.arguments: list[str] = []
        self.loop_variables: set[str] = set()
        # Each comparison's operator, its left side, and what that is compared with.
        self.comparisons: list[tuple[str, Node, list[Node]]] = []
        for node in self.nodes:
            match node:
                case Call("[]", [Variable("args"), Literal(str(name))]):
                    self.arguments.append(name)
                case Call("in", [Literal(str(name)), Variable("args")]):
                    self.arguments.append(name)
                case Call("in", [left, Literal(list(values))]):
                    self.comparisons.append(("in", left, [Literal(value) for value in values]))
                case Call(name, [left, right]) if name in ("==", "!=", *ORDERINGS):
                    self.comparisons.append((name, left, [right]))
                case Call(name, [_, Variable(variable), *_]) if name in LOOPS:
                    self.loop_variables.add(variable)
        # True if it uses `args` as a whole, or with a key that is not written in the condition.
        self.reads_any_argument = self.nodes.count(Variable("args")) > len(self.arguments)
        self.reads_context = Variable("context") in self.nodes

    def compared_with(self, variable: str) -> list[str]:
        """The texts that the variable is tested against with `==`, `!=` or `in`."""
        return [
            other.value
            for name, left, others in self.comparisons
            if name in _EQUALITIES and left == Variable(variable) and self.kind_of(left)
            for other in others
            if isinstance(other, Literal) and isinstance(other.value, str)
        ]

    def patterns(self) -> Iterator[tuple[str, str, bool, bool]]:
        """Each helper with each text written for it, whether that is in a list, and if negated."""
        todo = [(node, False) for node in self.nodes[:1]]
        for node, negated in todo:  # the list grows as operands are found
            match node:
                case Call(name, [_, Literal(value)]) if name in HELPERS:
                    listed = isinstance(value, list)
                    for text in value if listed else [value]:
                        if isinstance(text, str):
                            yield name, text, listed, negated
                case Call(name, operands):
                    flips = name == "!" or (name == "in" and operands[1] == Literal([False]))
                    flips |= name == "==" and operands[1] == Literal(False)
                    todo += [(each, negated != flips) for each in operands]

    def kind_of(self, node: Node) -> str | None:
        """None if it depends on the call, or if it is null, which compares with anything."""
        match node:
            case Literal(value) if value is not None:
                return kind(value)
            case Variable(name) if name in SAMPLE_CALL and name not in self.loop_variables:
                return kind(SAMPLE_CALL[name])
        return _RESULT_KINDS.get(node.name) if isinstance(node, Call) else None
