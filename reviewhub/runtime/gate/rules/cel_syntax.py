"""Parses CEL into a tree, which the CEL library does not offer."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

_GRAMMAR = r"""
?expr: either | either "?" either ":" expr -> choice
?either: both ("||" both)*
?both: relation ("&&" relation)*
!?relation: sum | relation ("==" | "!=" | "<" | "<=" | ">" | ">=" | "in") sum -> call
!?sum: product | sum ("+" | "-") product -> call
!?product: unary | product ("*" | "/" | "%") unary -> call
!?unary: member | ("!" | "-") unary -> call
?member: LITERAL -> literal | "(" expr ")" | "."? NAME -> variable
    | "."? NAME "(" _exprs ")" -> call | member "." NAME "(" _exprs ")" -> call
    | member "." NAME -> field | member "[" expr "]" -> index
    | "[" _exprs "]" -> list | "{" (expr ":" expr ",")* (expr ":" expr)? "}" -> map
_exprs: (expr ",")* expr?
NAME: /[A-Za-z_][A-Za-z0-9_]*/
LITERAL.2: /(true|false|null)\b/ | /0x[0-9a-fA-F]+[uU]?|[0-9]*\.?[0-9]+([eE][+-]?[0-9]+|[uU])?/
    | /[bB]?[rR]('{3}.*?'{3}|"{3}.*?"{3}|'[^']*'|"[^"]*")/s
    | /[bB]?('{3}(\\.|[^\\])*?'{3}|"{3}(\\.|[^\\])*?"{3}|'(\\.|[^\\'])*'|"(\\.|[^\\"])*")/s
%ignore /[ \t\r\n\f]+|\/\/[^\n]*/
"""


@dataclass(frozen=True)
class Literal:
    value: Any  # a list that holds only literals is one literal


@dataclass(frozen=True)
class Variable:
    name: str


@dataclass(frozen=True)
class Call:
    """An operator, function or macro. `x.f(y)` is held as `f(x, y)`, and `x.y` as `x["y"]`."""

    name: str
    operands: tuple["Node", ...]


Node = Literal | Variable | Call


class BadSyntax(ValueError):
    """The message says where, for the author of the rule."""


@lru_cache(maxsize=2048)
def parse(source: str) -> Node:
    # Lark and the CEL library are slow to import, and a hub with no conditions needs neither.
    from lark import UnexpectedInput, UnexpectedToken

    try:
        return _node(_parser().parse(source))
    except UnexpectedInput as error:
        ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        rest = source[error.pos_in_stream :][:20]
        what = "it ends too soon" if ended else f"{rest!r} is not expected there"
        raise BadSyntax(f"at its line {error.line}, column {error.column}: {what}") from None
    except RecursionError:
        raise BadSyntax("here: it is nested too deeply") from None


def walk(tree: Node) -> Iterator[Node]:
    """Every node of the tree, starting with its root."""
    nodes = [tree]
    for node in nodes:  # the list grows as operands are found
        nodes += node.operands if isinstance(node, Call) else ()
        yield node


@cache
def _parser() -> Any:
    from lark import Lark

    return Lark(_GRAMMAR, start="expr", parser="lalr")


def _node(tree: Any) -> Node:
    """Convert Lark's tree, whose children are tokens (strings) and other trees."""
    tokens = [child for child in tree.children if isinstance(child, str)]
    nodes = tuple(_node(child) for child in tree.children if not isinstance(child, str))
    match tree.data, tokens, nodes:
        case "literal", [token], _:
            return Literal(_literal_value(token))
        case "variable", [name], _:
            return Variable(str(name))
        case "field", [name], _:
            return Call("[]", (*nodes, Literal(str(name))))
        case "call", ["==" | "!=" as name], [Literal() as left, right]:
            return Call(str(name), (right, left))  # other code looks for a literal on the right
        case "call", [name], _:
            return Call(str(name), nodes)
        case "either", _, _:
            return Call("||", _gather("==", nodes))
        case "both", _, _:
            return Call("&&", _gather("!=", nodes))
    values = [node.value for node in nodes if isinstance(node, Literal)]
    if tree.data == "list" and len(values) == len(nodes):
        return Literal(values)
    return Call({"choice": "?:", "index": "[]", "list": "[,]", "map": "{,}"}[tree.data], nodes)


def _literal_value(token: Any) -> Any:
    import cel

    try:
        return int(token) if token.isdigit() else cel.evaluate(str(token))
    except ValueError:
        where = f"at its line {token.line}, column {token.column}"
        raise BadSyntax(f"{where}: {token[:40]} is not a valid text or number") from None


def _gather(comparison: str, parts: tuple[Node, ...]) -> tuple[Node, ...]:
    """Turn `x == 1 || x == "a"` into `x in [1, "a"]`, and `x != 1 && x != "a"` into its negation.

    Its author expects either type. Left apart, one of the two comparisons would always be unsure.
    """
    gathered: list[Node] = []
    lists: dict[str, list[Any]] = {}
    for part in parts:
        match part:
            case Call(name, (subject, Literal(value))) if name == comparison:
                if not (values := lists.setdefault(repr(subject), [])):
                    listed = Call("in", (subject, Literal(values)))
                    gathered.append(listed if name == "==" else Call("!", (listed,)))
                values.append(value)
            case _:
                gathered.append(part)
    return tuple(gathered)
