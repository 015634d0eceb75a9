"""Works out the value of a CEL tree, within a budget.

The CEL library's evaluator cannot be given a cost limit or other rules for comparing.
"""

from collections.abc import Callable, Mapping
from typing import Any

from reviewhub.runtime.gate.budget import Budget
from reviewhub.runtime.gate.doubt import Unsure, all_true, any_true
from reviewhub.runtime.gate.rules import cel_functions
from reviewhub.runtime.gate.rules.cel_operators import (
    ORDERINGS,
    calculate,
    equal,
    is_in,
    is_in_order,
)
from reviewhub.runtime.gate.rules.cel_syntax import Call, Literal, Node, Variable

LOOPS = ("all", "exists", "exists_one", "existsOne", "map", "filter")
TYPES = {
    "int": int,
    "double": float,
    "string": str,
    "bytes": bytes,
    "bool": bool,
    "list": list,
    "map": dict,
    "null_type": type(None),
    "type": type,
    "uint": type("uint", (), {}),  # no value has it: unsigned integers are held as plain ones
}
Names = dict[str, Any]


class Evaluator:
    def __init__(self, budget: Budget, helpers: Mapping[str, Callable[..., bool]]) -> None:
        self.budget, self.helpers = budget, helpers

    def value(self, node: Node, names: Names) -> Any:
        """Errors are put in our own words, because Python's and the library's may quote a value."""
        self.budget.spend(1)
        if isinstance(node, Literal):
            return node.value
        try:
            if isinstance(node, Variable):
                return names[node.name] if node.name in names else TYPES[node.name]
            return self._call(node, names)
        except IndexError:
            raise Unsure("a list or text is shorter than its condition expects") from None
        except ArithmeticError:
            raise Unsure("its arithmetic overflowed or divided by zero") from None
        except RecursionError:
            raise Unsure("its condition or an argument is nested too deeply") from None
        except (TypeError, ValueError, AttributeError, KeyError, RuntimeError):
            raise Unsure("an argument is not of the type that its condition expects") from None

    def truth(self, node: Node, names: Names) -> bool:
        if not isinstance(result := self.value(node, names), bool):
            raise Unsure("its condition gave neither true nor false")
        return result

    def _call(self, node: Call, names: Names) -> Any:
        """Logic and macros choose which operands to evaluate. Other calls go to `_apply`."""
        self.budget.spend(4)
        match node.name, node.operands:
            case "||", parts:
                return any_true(lambda part: self.truth(part, names), parts)
            case "&&", parts:
                return all_true(lambda part: self.truth(part, names), parts)
            case "!", [part]:
                return not self.truth(part, names)
            case "?:", [test, if_true, if_false]:
                return self.value(if_true if self.truth(test, names) else if_false, names)
            case "has", [Call("[]", [target, Literal(key)])]:
                return key in dict.keys(self.value(target, names))
            case name, [target, Variable(variable), *body] if name in LOOPS:
                return self._loop(name, self.value(target, names), variable, body, names)
        return self._apply(node, [self.value(operand, names) for operand in node.operands])

    def _loop(self, name: str, items: Any, variable: str, body: list[Node], names: Names) -> Any:
        if not isinstance(items, (list, dict)):
            raise TypeError
        rounds = (names | {variable: item} for item in items)
        self.budget.spend(3)

        def passes(inner: Names) -> bool:
            self.budget.spend(2)
            return self.truth(body[0], inner)

        match name, body:
            case "all", [_]:
                return all_true(passes, rounds)
            case "exists", [_]:
                return any_true(passes, rounds)
            case "exists_one" | "existsOne", [_]:
                return sum(map(passes, rounds)) == 1
            case "filter", [_]:
                return [inner[variable] for inner in rounds if passes(inner)]
            case "map", [result]:
                return [self.value(result, inner) for inner in rounds]
            case "map", [_, result]:
                return [self.value(result, inner) for inner in rounds if passes(inner)]
        raise TypeError

    def _apply(self, node: Call, values: list[Any]) -> Any:
        match node.name, values:
            case "[]", [target, key]:
                return _look_up(target, key, node)
            case "==" | "!=", [left, right]:
                return equal(left, right, self.budget) == (node.name == "==")
            case "in", [value, items]:
                written_out = isinstance(node.operands[1], Literal)
                return is_in(value, items, self.budget, written_out=written_out)
            case "[,]", _:
                return values
            case "{,}", _:
                return dict(zip(values[::2], values[1::2], strict=True))
        if node.name not in ("size", "type"):
            for value in values:
                if isinstance(value, (str, bytes, list)):
                    self.budget.spend(len(value) // (20 if isinstance(value, list) else 100))
        match node.name, values:
            case name, [left, right] if name in ORDERINGS:
                return is_in_order(name, left, right)
            case "-", [number]:
                return calculate("*", -1, number)
            case "+" | "-" | "*" | "/" | "%", [left, right]:
                return calculate(node.name, left, right)
            case name, _ if name in self.helpers:
                return self.helpers[name](*values)
        return cel_functions.call(node.name, values, self.budget)


def _look_up(target: Any, key: Any, node: Call) -> Any:
    if isinstance(target, list) and type(key) is int:
        if key < 0:
            raise IndexError
        return target[key]
    if key in dict.keys(target):
        return target[key]
    # A key that is not written in the condition may be the value of an argument.
    written = isinstance(node.operands[1], Literal)
    raise Unsure(f"the call has no {key!r}" if written else "a key that it reads is missing")
