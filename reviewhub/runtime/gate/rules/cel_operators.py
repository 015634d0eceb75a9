"""CEL's comparisons and arithmetic, on plain Python values.

They differ from standard CEL in two ways. Integers and doubles mix freely. To compare unlike types
raises Unsure, where CEL would answer false and so let `"true"` slip past `args.force == true`.
"""

import math
import operator
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from reviewhub.runtime.gate.budget import Budget
from reviewhub.runtime.gate.doubt import Unsure, all_true, any_true

ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_KINDS = {
    int: "a number",
    float: "a number",
    str: "a text",
    bool: "a boolean",
    bytes: "bytes",
    list: "a list",
    dict: "a map",
    datetime: "a timestamp",
    timedelta: "a duration",
    type(None): "null",
    type: "a type",
}


def kind(value: Any) -> str:
    """Values of one kind can be compared. Messages name the kind, and never the value."""
    return _KINDS.get(type(value), "an unknown type")


def equal(left: Any, right: Any, budget: Budget) -> bool:
    budget.spend(3 + (len(left) // 1000 if isinstance(left, (str, bytes)) else 0))
    if left is None or right is None:
        return left is right
    _require_alike(left, right)
    if isinstance(left, list):
        same_shape, keys = len(left) == len(right), iter(range(len(left)))
    elif isinstance(left, dict):
        budget.spend(len(left) // 10)
        same_shape, keys = left.keys() == right.keys(), iter(left)
    else:
        return bool(left == right)
    return same_shape and all_true(lambda key: equal(left[key], right[key], budget), keys)


def is_in(value: Any, items: Collection[Any], budget: Budget, *, written_out: bool) -> bool:
    """`written_out` means that the items are literals in the condition, as in `x in [1, "a"]`.

    Their author expects each of those types, so the value is compared with those of its own.
    """
    if not isinstance(items, (list, dict)):
        raise TypeError
    if (
        isinstance(value, str)
        and isinstance(items, dict)
        and kind(next(iter(items), "")) == "a text"
    ):
        return value in items
    budget.spend(len(items) // 10)
    if isinstance(value, str) and set(map(type, items)) == {str}:  # the usual case, done quickly
        budget.spend(len(items) * len(value) // 10_000)
        return value in items
    if written_out:
        budget.spend(len(items))
        items = [item for item in items if kind(item) == kind(value)] or items
    return any_true(lambda item: equal(value, item, budget), items)


def is_in_order(name: str, left: Any, right: Any) -> bool:
    _require_alike(left, right)
    if isinstance(left, list) or left != left or right != right:  # only NaN differs from itself
        raise TypeError
    return bool(ORDERINGS[name](left, right))


def _require_alike(left: Any, right: Any) -> None:
    if kind(left) != kind(right):
        raise Unsure(f"it compares {kind(left)} with {kind(right)}")


def calculate(name: str, left: Any, right: Any) -> Any:
    numbers = kind(left) == kind(right) == "a number"
    if bool in (type(left), type(right)) or (name in "*/%" and not numbers):
        raise TypeError
    if numbers and max(abs(left), abs(right)) > 2**1024 and type(left) is type(right) is int:
        raise OverflowError  # Python's integers have no limit, and huge ones are slow
    match name:
        case "+":
            return left + right
        case "-":
            return left - right
        case "*":
            return left * right
    if type(left) is type(right) is int:
        # CEL rounds towards zero, where Python rounds down.
        quotient = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
        return quotient if name == "/" else left - quotient * right
    if name == "%":
        return math.fmod(left, right)
    if right == 0 and type(left) is type(right):
        return left * math.copysign(math.inf, right)  # CEL's doubles divide by zero as IEEE's do
    return left / right
