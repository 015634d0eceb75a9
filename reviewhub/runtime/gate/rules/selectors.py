"""Reads a rule's `agent` and `tool`: as written, and as their author probably meant them."""

import re
from collections.abc import Callable
from fnmatch import translate
from functools import cache, lru_cache

from reviewhub.runtime.gate.effects import claude_tools
from reviewhub.runtime.gate.rules.notation import as_wildcards, expand_groups, tidy

# Claude Code's way to name some calls of a tool, as in Bash(git push:*).
_PERMISSION = re.compile(r"(?<![\w(])([A-Za-z]+)\(([^()]*)\)")
_REGULAR_EXPRESSION = re.compile(r"^\^|\$$|^\.\*|_\.\*|[.\]]\+|\\|^\(.*\)$")
_WEAK_SEPARATOR = re.compile(r" (?:and|or|AND|OR) | ?[/&] ?| ?(?<![.\]])(?<!\\\w)\+ ?| ")
_MCP_SERVER = re.compile(r"mcp__(?:(?!__)[\w-])+")


def names_in(selector: str) -> list[str]:
    return [name for part in selector.split(",") if (name := part.strip())]


def selects(selector: str, name: str) -> bool:
    """Whether the selector, exactly as written, has this name."""
    return not selector or bool(_as_written(selector)(name))


def may_select(selector: str, name: str) -> bool:
    """Like `selects`, but also true for a name that the selector seems to mean."""
    return not selector or bool(_as_meant(selector)(name))


def names_meant(selector: str) -> list[str]:
    """The names in `Edit|Write`, `Bash Write` or `^mcp__.*`, as they should have been written.

    A phrase such as `Send an email` stays whole, since a hosted tool may have such a name.
    """
    text = without_permissions(tidy(selector))
    if re.fullmatch(r"\[[^\[\]]{2,}\]", text):  # a list, where [*] is a plain star
        text = text[1:-1]
    parts = [p for each in expand_groups(text) for p in re.split("[,|;\uff0c\u3001]", each)]
    words = [word for part in parts for word in _words(part.strip(" \"'`\u201c\u201d\u2018\u2019"))]
    return list(dict.fromkeys(filter(None, map(_without_regular_expression, words))))


def possible_names(selector: str) -> list[str]:
    """Every name or pattern that `may_select` tries. It ignores their case."""
    meant = names_meant(selector)
    guesses = [name.replace(".*", "*") for name in meant]
    guesses += [f"{name}__*" for name in meant if server_meant(name)]
    guesses += [name.replace(" ", mark) for name in meant for mark in "-_"]
    guesses += filter(None, map(claude_name, meant))
    return list(dict.fromkeys(names_in(selector) + meant + guesses))


def permissions(selector: str) -> list[tuple[str, str]]:
    """Each entry such as `Bash(git push:*)`, as the tool and what is in the brackets."""
    found = [(claude_name(tool), inner.strip()) for tool, inner in _PERMISSION.findall(selector)]
    return [(tool, inner) for tool, inner in found if tool]


def without_permissions(selector: str) -> str:
    return _PERMISSION.sub(lambda m: "," if claude_name(m[1]) else m[0], selector)


def claude_name(name: str) -> str:
    """How Claude Code spells this tool's name. Empty if it has no such tool."""
    return _claude_names().get(name.casefold().replace(" ", ""), "")


def server_meant(name: str) -> bool:
    """Claude Code's settings take `mcp__github` for all the tools of that server."""
    return bool(_MCP_SERVER.fullmatch(name))


@cache
def _claude_names() -> dict[str, str]:
    return {name.casefold(): name for name in claude_tools.names()}


def _words(part: str) -> list[str]:
    words = _WEAK_SEPARATOR.split(part)
    if all(claude_name(word) or "__" in word for word in words):
        return words
    words = re.split(" (?:and |or )?", part)
    # No phrase is made only of words like send_email, getUser and Bash.
    named = [claude_name(word) or re.search(r"_|[a-z][A-Z]|\w\*", word) for word in words]
    return words if all(named) else [part]


def _without_regular_expression(name: str) -> str:
    # `github.*` is left alone: it is the right way to name github.create_issue and its like.
    start = name.removesuffix(".*")
    of_claude = start != name and any(each.startswith(start) for each in claude_tools.names())
    return as_wildcards(name) if of_claude or _REGULAR_EXPRESSION.search(name) else name


@lru_cache(maxsize=4096)
def _as_written(selector: str) -> Callable[[str], object]:
    return _matcher(names_in(selector), re.NOFLAG)


@lru_cache(maxsize=4096)
def _as_meant(selector: str) -> Callable[[str], object]:
    return _matcher(possible_names(selector), re.IGNORECASE)


def _matcher(names: list[str], flags: re.RegexFlag) -> Callable[[str], object]:
    return re.compile("|".join(map(translate, names)) or "(?!)", flags).match
