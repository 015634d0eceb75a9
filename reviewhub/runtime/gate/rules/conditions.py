"""Runs a rule's CEL condition on a call."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from reviewhub.runtime.gate.rules.paths import Paths, Place, Reading
from reviewhub.runtime.gate.rules.shell import CommandLine
from reviewhub.runtime.gate.rules.spec import Unsure

if TYPE_CHECKING:
    from cel import Program

VARIABLES = ("args", "agent", "tool", "team", "risk", "read_only")
HELPERS = ("path_matches", "path_inside", "shell_runs", "shell_only", "shell_touches")
TEXT_FUNCTIONS = ("lowerAscii", "upperAscii", "trim", "split", "replace", "substring", "join")
_READ_PATHS = {"path_matches", "path_inside", "shell_touches"}

# It logs the error of any function that raises, and such an error can quote a secret argument.
logging.getLogger("cel").setLevel(logging.CRITICAL)


@dataclass
class Facts:
    """A call, as conditions see it."""

    args: dict[str, Any]
    agent: str
    tool: str
    team: str
    risk: str
    read_only: bool
    place: Place = field(default_factory=Place)
    _lines: dict[str, CommandLine] = field(default_factory=dict)

    def command_line(self, text: str) -> CommandLine:
        if text not in self._lines:
            self._lines[text] = CommandLine(text)
        return self._lines[text]


@lru_cache(maxsize=2048)
def compiled(source: str) -> tuple["Program", frozenset[str]]:
    """The program and the functions that it calls. Raises ValueError if it is not CEL."""
    import cel  # it takes 0.2 s to import, which a hub with no conditions need not pay

    program = cel.compile(source)
    return program, frozenset(program.functions())


def holds(source: str, facts: Facts, *, surely: bool) -> bool:
    """Whether the condition is true under any reading of its paths, or `surely` under all.

    Raises Unsure if that cannot be told.
    """
    try:
        _, functions = compiled(source)
    except ValueError:
        raise Unsure("its condition is not valid CEL") from None
    doubt = None
    for reading in Reading if functions & _READ_PATHS else [Reading.WRITTEN]:
        try:
            result = evaluate(source, facts, reading)
            if not isinstance(result, bool):
                raise Unsure("its condition gave neither true nor false")
            if result != surely:
                return result
        except Unsure as unsure:
            doubt = unsure
    if doubt:
        raise doubt
    return surely


def evaluate(source: str, facts: Facts, reading: Reading = Reading.WRITTEN) -> Any:
    from cel.stdlib import STDLIB_FUNCTIONS

    program, functions = compiled(source)
    helpers = _Helpers(facts, reading)
    context: dict[str, Any] = {name: getattr(facts, name) for name in VARIABLES}
    context |= {name: STDLIB_FUNCTIONS[name] for name in functions.intersection(TEXT_FUNCTIONS)}
    context |= {name: partial(helpers.call, name) for name in functions.intersection(HELPERS)}
    try:
        return program.execute(context)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in the Rust library is no Exception
        raise Unsure(helpers.doubt or _explain(error, source)) from None


def _explain(error: BaseException, source: str) -> str:
    """In our own words, since the library's may quote an argument."""
    if isinstance(error, KeyError):
        key = str(error.args[0])
        return f"the call has no {key!r}" if key in source else "a key that it reads is missing"
    if isinstance(error, IndexError):
        return "a list is shorter than its condition expects"
    if isinstance(error, ArithmeticError):
        return "its arithmetic overflowed or divided by zero"
    return "an argument is not of the type that its condition expects"


class _Helpers:
    """Each takes one text, and one pattern or a list of them."""

    def __init__(self, facts: Facts, reading: Reading) -> None:
        self.facts, self.reading, self.doubt = facts, reading, ""

    def call(self, name: str, text: Any, wanted: Any) -> bool:
        wanted = [wanted] if isinstance(wanted, str) else wanted
        try:
            if not isinstance(text, str):
                raise Unsure(f"{name} was given something other than text")
            if not isinstance(wanted, list) or not all(
                type(w) is str and w.strip() for w in wanted
            ):
                raise Unsure(f"{name} takes a text, or a list of texts, as its second argument")
            return bool(getattr(self, name)(text, wanted))
        except Unsure as unsure:
            self.doubt = str(unsure)  # the library keeps nothing of an exception but its words
            raise

    @property
    def paths(self) -> Paths:
        return Paths(self.facts.place, self.reading)

    def path_matches(self, path: str, patterns: list[str]) -> bool:
        return _any(partial(self.paths.matches, path), patterns)

    def path_inside(self, path: str, folders: list[str]) -> bool:
        return _any(partial(self.paths.inside, path), folders)

    def shell_runs(self, command: str, programs: list[str]) -> bool:
        return self.facts.command_line(command).runs(programs)

    def shell_only(self, command: str, programs: list[str]) -> bool:
        return self.facts.command_line(command).only(programs)

    def shell_touches(self, command: str, patterns: list[str]) -> bool:
        return self.facts.command_line(command).touches(patterns, self.paths)


def _any(test: Callable[[str], bool], patterns: Iterable[str]) -> bool:
    """A doubt about one pattern does not hide a match with the next."""
    doubt = None
    for pattern in patterns:
        try:
            if test(pattern):
                return True
        except Unsure as unsure:
            doubt = unsure
    if doubt:
        raise doubt
    return False
