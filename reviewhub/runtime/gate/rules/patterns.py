"""What the text given to a path or shell helper was meant to say, as in "curl, wget"."""

import re
from functools import lru_cache

from reviewhub.runtime.gate.rules.notation import as_wildcards, expand_groups

COMMAND_HELPERS = ("shell_runs", "shell_only")
_LONGEST = 2000  # a longer text comes from a call's arguments, not from the rule's author
# In `rm -rf *`, the star is a word that the command line really has.
_TAKES_FILES = re.compile(
    r"(sudo )?(rm|mv|cp|chmod|chown|chgrp|shred|tar|zip|git (add|rm|checkout|restore)) "
)
_COMMAND_EXPRESSION = re.compile(r"^\^|\\[sbwS]|(?<![ /])\.[*+]| \.[*+] |\w\$$")
_PATH_EXPRESSION = re.compile(r"^\^|^\.[*+]\\\.|\\\.[\w()|]+\$$|^\.\*/.*/\.\*$")
_PATTERN_LIKE = re.compile(r"[.*/~]|[A-Za-z]:[\\/]|.*[*/]$")


def also_meant(helper: str, texts: list[str]) -> list[str]:
    """The plain patterns that these texts seem to mean, such as "curl" for "curl, wget"."""
    if helper not in COMMAND_HELPERS and len(texts) > 1:  # their author knows how to write a list
        texts = [text for text in texts if not may_be_one_path(text, listed=False)]
    found = [each for text in texts for each in meant(helper, text) if each != text]
    return [each for each in found if meant(helper, each) == (each,)]


@lru_cache(maxsize=4096)
def meant(helper: str, text: str) -> tuple[str, ...]:
    """The patterns that the author probably meant, or `(text,)` if it needs no correction."""
    if len(text) > _LONGEST:
        return (text,)
    if helper in COMMAND_HELPERS:
        commands = [
            _command(each) for part in expand_groups(_unwrapped(text)) for each in _cut(part)
        ]
        found = [text] if commands == [" ".join(text.split())] else commands
    else:
        found = [each for part in expand_groups(text) for each in _paths(part)]
        if _PATH_EXPRESSION.search(text):
            found = [re.sub(r"^\.(?=\w+$)", "*.", as_wildcards(each)) for each in found]
        if helper == "path_inside":
            found = [re.sub(r"(?<=.)([\\/]\*+)+$", "", each) for each in found]
    return tuple(dict.fromkeys(filter(None, found))) or (text,)


def may_be_one_path(text: str, *, listed: bool) -> bool:
    """Whether its commas may belong to a name, as in `Smith, John`."""
    first, *others = [piece.strip() for piece in re.split("[,;]", text)]
    if not others or re.search(r"[|{]", text) or first.endswith(("*", "/")):
        return False
    if any(map(_PATTERN_LIKE.match, (piece.partition("/")[0] or "/" for piece in others))):
        return False
    return listed or all(re.match(r"[^\W_a-z]", piece) for piece in others)


def _unwrapped(text: str) -> str:
    return re.sub(r"\bBash\(([^()]*)\)", r"\1", text)


def _cut(text: str) -> list[str]:
    """The commas in `cut -d, -f1` and `kubectl delete pods,jobs` belong to those commands."""
    program = re.escape(next(iter(text.split()), ""))
    if re.fullmatch(r"[^\s,]+(,[^,]*)+", text.strip()):
        return text.split(",")
    comma = rf",(?=\s+[^\s-]|{program}\b|[a-z]+ [a-z]+(?:,|$))|(?<= -[a-z]{{2}}),|(?<=\w),\s*$"
    return re.split(rf"\|\|?|&&|(?<!\\);|\n(?=\s*\w)|{comma}", text)


def _command(text: str) -> str:
    text = " ".join(text.split())
    if _COMMAND_EXPRESSION.search(text):
        text = " ".join(as_wildcards(text).replace("*", " ").split())
    text = text.removesuffix(":*")
    if _TAKES_FILES.match(text):
        return re.sub(r"(?<= )(-\w+)\*", r"\1", text)
    # The star in `*.log` or `/*` is part of an argument.
    words = [w.strip("*") if re.fullmatch(r"\*?[\w-]*\*?", w) else w for w in text.split()]
    return " ".join(filter(None, words))


def _paths(text: str) -> list[str]:
    pieces = [piece.strip(" \xa0") for piece in re.split(r"[,;|](?![^\[]*\])", text)]
    words = text.split(" ")
    # `My Documents/*.pdf` is one pattern, and `.env *.pem` is two.
    if len(pieces) == 1 and len(words) > 1 and all(map(_PATTERN_LIKE.match, words)):
        return words
    return pieces
