"""What the tables say of programs, their options, tools and names."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

# What a word on a command line can be.
REST_ROLES = ("command", "handed", "line")  # these take all the words that follow
ROLES = (
    *("reads", "lists", "edits", "deletes", "path", "into", "copy", "folder", "pattern"),
    *("text", "attached", "pair", "name", "script", "variable", "printed", "url", "data"),
    *("branch", "source", "endpoint", "package", "resource", "database"),
    *("inline", "shell", "sed", "awk", "jq", "sql", *REST_ROLES),
)
# What an argument of a tool can be.
TOOL_ROLES = (
    *("runs", "runs_in", "reads", "lists", "edits", "deletes", "fetches"),
    *("runs_other", "matches", "searches", "loads", "ignores"),
)
# Those that `@tool` takes as options.
DECLARED_ROLES = ("runs", "runs_in", "reads", "edits", "deletes", "fetches")

Roles = tuple[tuple[str, str], ...]  # an argument's name, and its role


@dataclass(frozen=True)
class Option:
    name: str  # the first of its synonyms
    value: str = ""  # the role of its value, if it takes one
    adds: str = ""  # a kind of effect
    instead: str = ""  # a kind of effect, in place of the program's own
    operands: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()  # patterns for the values with which it adds nothing

    @property
    def changes_effects(self) -> bool:
        """Whether it can change what a command does."""
        takes_only_text = self.value in ("", "text", "attached", "pair")
        return bool(self.adds or self.operands) or not takes_only_text


@dataclass(frozen=True)
class Program:
    """A program, or one of its subcommands."""

    name: str
    does: str = "run"
    alone: str = ""  # what it does with no operand, if that differs
    host: str = ""  # where it fetches from
    operands: tuple[str, ...] = ()
    traits: frozenset[str] = frozenset()
    options: dict[str, Option] = field(default_factory=dict)
    commands: dict[str, "Program"] = field(default_factory=dict)


@dataclass(eq=False)
class Tables:
    programs: dict[str, Program] = field(default_factory=dict)
    claude_code: dict[str, Roles] = field(default_factory=dict)
    tools: dict[str, Roles] = field(default_factory=dict)  # by a pattern for the name
    lists: dict[str, list[str]] = field(default_factory=dict)
    words: dict[str, list[str]] = field(default_factory=dict)

    def program(self, name: str) -> Program | None:
        """`python3.12` is `python`."""
        return self.programs.get(name) or self.programs.get(re.sub(r"-?[\d.]+$", "", name))

    def matches(self, listed: str, text: str) -> bool:
        """Whether the text holds a pattern of that list between slashes, in any letter case."""
        return bool(self._patterns[listed].search(f"/{text}/"))

    def is_listed(self, listed: str, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.lists[listed])

    def has_word(self, listed: str, text: str) -> bool:
        """Whether one of the words in a name such as `db:dropAll` is on that list."""
        words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text)
        return not {word.lower() for word in words}.isdisjoint(self.words[listed])

    @cached_property
    def _patterns(self) -> dict[str, re.Pattern[str]]:
        def expression(patterns: list[str]) -> str:
            each = (re.escape(p.strip("/")).replace(r"\*", "[^/]*") for p in patterns)
            return f"/(?:{'|'.join(each)})/"

        return {name: re.compile(expression(p), re.IGNORECASE) for name, p in self.lists.items()}
