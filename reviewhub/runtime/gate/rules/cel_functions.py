"""The functions that a condition can call, and what they cost.

Conversions and most text functions are the CEL library's own.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from math import prod
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, core_schema

from reviewhub.runtime.gate.budget import Budget
from reviewhub.runtime.gate.doubt import Unsure

CONVERSIONS = ("int", "uint", "double", "string", "bytes", "timestamp", "duration")
_FROM_LIBRARY = ("trim", "split", "replace", "substring", "join")
_SIMPLE: dict[str, Callable[..., Any]] = {
    "size": len,
    "type": lambda value: type(value),
    "dyn": lambda value: value,
    "bool": lambda value: {"true": True, "false": False}[_word(value).lower()],
    "contains": lambda text, part: str.find(text, part) >= 0,
    "startsWith": lambda text, part: str.startswith(text, part),
    "endsWith": lambda text, part: str.endswith(text, part),
    # Bytes change the case of ASCII letters only.
    "lowerAscii": lambda text: str.encode(text).lower().decode(),
    "upperAscii": lambda text: str.encode(text).upper().decode(),
}
_REPEAT = re.compile(r"([)}]?)(?<!\\[xuU])\{(?:\d*,)?(\d{1,9}),?(?=\})")  # {5}, {5,} or {2,5}
FUNCTIONS = (*CONVERSIONS, *_FROM_LIBRARY, *_SIMPLE, "matches")


def call(name: str, values: list[Any], budget: Budget) -> Any:
    if name in ("contains", "split", "replace"):
        # In a short text, Python may try the whole of the part that it seeks at each position.
        budget.spend(min(len(values[0]), 30_000) * min(len(values[1]), 100) // 2000)
    if name in _SIMPLE:
        return _SIMPLE[name](*values)
    if name == "matches":
        return _matches(budget, *values)
    if name in _FROM_LIBRARY:
        from cel.stdlib import STDLIB_FUNCTIONS

        budget.spend(5 + _output_cost(name, values))
        return STDLIB_FUNCTIONS[name](*values)
    if name not in CONVERSIONS:
        raise Unsure(f"there is no function {name!r}")
    [value] = values
    if isinstance(value, (list, dict)):
        raise TypeError
    budget.spend(20)
    return _conversion(name).execute({"value": _word(value) if name == "string" else value})


def _word(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _output_cost(name: str, values: list[Any]) -> int:
    """These functions can return far more than they are given."""
    match name, values:
        case "replace", [str(text), str(old), str(new), *_]:
            return text.count(old) * (5 + len(new)) // 200
        case "split", [str(text), str(separator), *_]:
            return text.count(separator) // 10
        case "join", [items, *separator]:
            return (sum(map(len, items)) + len(items) * (20 + len("".join(separator)))) // 200
    return 0


@cache
def _conversion(name: str) -> Any:
    import cel

    return cel.compile(f"{name}(value)")


def _matches(budget: Budget, text: str, pattern: str) -> bool:
    budget.spend(5 + len(pattern) // 10)
    # At worst, a search takes the text's length times the pattern's, with its repeats written out.
    repeats = _REPEAT.findall("".join(str.split(pattern)))
    size = len(pattern) + sum(int(count) for _, count in repeats)
    size *= prod(max(int(count), 1) for of_group, count in repeats if of_group)
    # Unicode classes are slow to compile, and slower under a flag that ignores case.
    compiling = 20 * size + (min(600 * size, 100_000) if re.search(r"\\[wWpP]", pattern) else 0)
    compiling += (
        6000 * len(re.findall(r"\\[pP]|\[", pattern)) if re.search(r"\(\?\w*i", pattern) else 0
    )
    budget.spend_once(pattern, compiling)
    budget.spend(len(str.encode(text)) * size // 100)
    return regular_expression(pattern).isinstance_python(text)


@lru_cache(maxsize=256)
def regular_expression(pattern: str) -> SchemaValidator:
    """Rust's engine never backtracks. The CEL library uses it too, but compiles at every call."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))
    except SchemaError:
        raise Unsure("a pattern is not a regular expression") from None
