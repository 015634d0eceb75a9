"""Notations that people bring from other tools, and spacing that they cannot see."""

import re
import unicodedata

_MOST_ALTERNATIVES = 100
_GROUP = re.compile(r"\((?:\?:)?([^()]*\|[^()]*|[^()]*(?=\)\?))\)(\?)?|\{([^{}]*,[^{}]*)\}")
# Joiners and variation selectors are not among these, since emoji and Persian need them.
_INVISIBLE = re.compile("[\xad\u034f\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_BLANK = re.compile("[\\s\u115f\u1160\u2800\u3164\uffa0]+")
_JOINERS = re.compile("[\u200c\u200d\ufe00-\ufe0f\U000e0000-\U000e01ef]")


def tidy(name: str) -> str:
    """With plain, single spaces, no invisible characters, and accents in their usual form."""
    return unicodedata.normalize("NFC", _BLANK.sub(" ", _INVISIBLE.sub("", name)).strip())


def look_of(name: str) -> str:
    """The same for two names that a reader could not tell apart by their spacing or accents."""
    return tidy(unicodedata.normalize("NFKC", _JOINERS.sub("", name)))


def expand_groups(text: str) -> list[str]:
    """`git (push|pull)` and `*.{pem,key}` each stand for two texts, as does `(Multi)?Edit`."""
    done: list[str] = []
    todo = [text]
    while todo and len(done) + len(todo) <= _MOST_ALTERNATIVES:
        each = todo.pop(0)
        if group := _GROUP.search(each):
            choices = group[3].split(",") if group[3] else group[1].split("|")
            choices += [""] if group[2] else []
            todo += [each[: group.start()] + c.strip() + each[group.end() :] for c in choices]
        else:
            done.append(each)
    return done + todo


def as_wildcards(expression: str) -> str:
    """The nearest that `*` can come to a regular expression with no alternatives in it."""
    text = re.sub(r"^\(\?i\)|\\b", "", expression).removeprefix("^").removesuffix("$")
    text = re.sub(r"(?:(?<!\\)\.|\\[wSd]|\[[^\]]*\])[*+]\??", "*", text)
    text = re.sub(r"\\s[*+]?", " ", text)
    return re.sub(r"\\(\W)", r"\1", re.sub(r"^\(([^()]*)\)$", r"\1", text))
