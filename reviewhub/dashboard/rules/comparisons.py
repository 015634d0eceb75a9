"""Turns a test in plain words, such as "amount is at most 50", into CEL."""

import csv
import re
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from typing import Any

from reviewhub.refusals import Invalid
from reviewhub.runtime.gate.rules import writing
from reviewhub.runtime.gate.rules.writing import literal

COMPARISONS = {
    "is": "is",
    "is_not": "is not",
    "one_of": "is one of",
    "at_most": "is at most",
    "more_than": "is more than",
    "contains": "contains",
    "starts_with": "starts with",
    "ends_with": "ends with",
    "inside": "is a path inside",
    "outside": "is a path outside",
    "matching": "is a path matching",
    "runs": "is a command that runs",
}
PART_OF_A_TEXT = {"contains": "contains", "starts_with": "startsWith", "ends_with": "endsWith"}
_NEGATIVE = ("is_not", "outside")
_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?([eE][+-]?[0-9]{1,2})?")
_BOOLEANS = {"true": True, "false": False, "yes": True, "no": False}


class Type(Enum):
    TEXT = "a text"
    NUMBER = "a number"
    BOOLEAN = "true or false"
    LIST = "a list"
    MAP = "a map"


_OF_VALUES = {
    str: Type.TEXT,
    int: Type.NUMBER,
    float: Type.NUMBER,
    bool: Type.BOOLEAN,
    list: Type.LIST,
    dict: Type.MAP,
}
_IN_SCHEMAS = {
    "string": Type.TEXT,
    "integer": Type.NUMBER,
    "number": Type.NUMBER,
    "boolean": Type.BOOLEAN,
    "array": Type.LIST,
    "object": Type.MAP,
}


def type_of(value: Any) -> Type | None:
    return _OF_VALUES.get(type(value))


def types_in_schema(schema: Any) -> set[Type]:
    options = schema.get("anyOf", [schema]) if isinstance(schema, dict) else []
    names = {str(option.get("type")) for option in options if isinstance(option, dict)}
    return {_IN_SCHEMAS[name] for name in names & _IN_SCHEMAS.keys()}


@dataclass(frozen=True)
class Argument:
    name: str
    type: Type | None = None  # None if it is not known, or differs between calls
    some_tools_lack_it: bool = False
    some_calls_lack_it: bool = False  # of a tool that takes it


@dataclass(frozen=True)
class Comparison:
    argument: Argument
    operator: str  # a key of COMPARISONS
    value: str  # as typed

    def __str__(self) -> str:
        return f"{self.argument.name} {COMPARISONS[self.operator]} {self.value}"

    def condition(self, effect: str) -> str:
        """For a rule with this effect. Raises Invalid if the value does not suit the argument."""
        argument, test = self.argument, self._test(effect)
        # Without `has`, a call that lacks the argument makes the rule ask. That is wanted for
        # "deny if env is not staging", which leaving env out must not get past.
        ask_if_missing = effect != "allow" and self.operator in _NEGATIVE
        if argument.some_tools_lack_it or (argument.some_calls_lack_it and not ask_if_missing):
            return f"{writing.has_argument(argument.name)} && {test}"
        return test

    def _test(self, effect: str) -> str:
        subject, type = writing.argument(self.argument.name), self.argument.type
        if type == Type.LIST and self.operator == "contains":
            return f"{subject}.exists(item, {_equals('item', _guesses(self.value.strip()))})"
        match self.operator:
            case "is":
                return _equals(subject, self._typed(self.value.strip()))
            case "is_not":
                values = self._typed(self.value.strip())
                if len(values) > 1:
                    return f"!({_equals(subject, values)})"
                return f"{subject} != {literal(values[0])}"
            case "one_of":
                return _equals(subject, [v for item in self._items() for v in self._typed(item)])
            case "at_most" | "more_than":
                self._require(Type.NUMBER, Type.TEXT)
                # A Decimal reaches a condition as a text.
                number = subject if type == Type.NUMBER else f"double({subject})"
                sign = "<=" if self.operator == "at_most" else ">"
                return f"{number} {sign} {literal(_number(self.value.strip()))}"
        self._require(Type.TEXT)
        if self.operator in PART_OF_A_TEXT:
            return f"{subject}.{PART_OF_A_TEXT[self.operator]}({literal(self.value)})"
        helper = {
            "inside": "path_inside",
            "outside": "!path_inside",
            "matching": "path_matches",
            # One harmless part must not allow a whole line, and one harmful part must stop it.
            "runs": "shell_only" if effect == "allow" else "shell_runs",
        }[self.operator]
        return f"{helper}({subject}, {literal(self._items())})"

    def _typed(self, text: str) -> list[Any]:
        """The values that the typed text stands for."""
        self._require(Type.TEXT, Type.NUMBER, Type.BOOLEAN)
        match self.argument.type:
            case Type.TEXT:
                return [text]
            case Type.NUMBER:
                return [_number(text)]
            case Type.BOOLEAN:
                if text.lower() not in _BOOLEANS:
                    raise Invalid("Write true or false.")
                return [_BOOLEANS[text.lower()]]
        return _guesses(text)

    def _items(self) -> list[str]:
        with suppress(csv.Error):
            row = next(csv.reader([self.value.strip()], skipinitialspace=True, strict=True))
            if items := [item.strip() for item in row if item.strip()]:
                return items
        raise Invalid('Put commas between values, and quotes around one that has a comma: "a, b".')

    def _require(self, *types: Type) -> None:
        if (type := self.argument.type) and type not in types:
            hint = " Use “contains”." if type == Type.LIST else ""
            raise Invalid(f"This test does not suit an argument that is {type.value}.{hint}")


def _equals(subject: str, values: list[Any]) -> str:
    if len(values) == 1:
        return f"{subject} == {literal(values[0])}"
    return f"{subject} in {literal(values)}"


def _number(text: str) -> int | float:
    if not _NUMBER.fullmatch(text):
        raise Invalid("Write a number such as 50 or 12.5, with no unit and no commas.")
    return int(text) if text.lstrip("-").isdigit() else float(text)


def _guesses(text: str) -> list[Any]:
    """Where the type is not known, 50 stands for both the number and the text. 007 is a text."""
    if text in ("true", "false"):
        return [text == "true", text]
    if _NUMBER.fullmatch(text) and not re.match(r"-?0[0-9]", text):
        # CEL reads -5 as a calculation, and a list that holds one may not mix types.
        return [_number(text)] if text.startswith("-") else [_number(text), text]
    return [text]
