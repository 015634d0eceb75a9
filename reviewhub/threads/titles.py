"""A thread's title and searchable text, worked out from what people gave it.

Both are masked before they are cut, or the cut could leave half a secret.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from reviewhub.runtime.basics import codec, media
from reviewhub.runtime.basics.errors import StateError
from reviewhub.runtime.basics.secrets import MASK, Secrets
from reviewhub.runtime.models import transcript
from reviewhub.runtime.storage.state import visible
from reviewhub.threads.words import fold, texts_in

# The columns of a checkpoint that `Given.read` takes.
COLUMNS = ("kind", "node", "next", "anchor", "change")
SEARCHED_CHARACTERS = 100_000  # of each input

_PART_CHARACTERS = 2000
_TITLE_CHARACTERS = 120
_FORK_NOTE_CHARACTERS = 60
_DETAIL_CHARACTERS = 40
# Fields that by custom say what a piece of work is about, the likeliest first.
_SUBJECTS = ("title", "subject", "topic", "question", "task", "goal", "query", "messages", "prompt")
_SPACED = re.compile(r"[^,]\s")  # the blank in "tea, milk" does not make a sentence
# A value is known to be a secret only once a tool has taken it. Until then its name must do.
_SECRET_NAME = re.compile(r"(pass(word|wd|phrase)|secret|token|(api|access|private).?key)$", re.I)


@dataclass
class Given:
    """The masked values that an input or a fork put in the state."""

    values: dict[str, Any]
    defaults: dict[str, Any]  # those that the graph filled in
    is_fork: bool
    replaces: set[str]  # the fields of the outermost graph that it set anew
    place: str  # where a fork left its source, such as "before tools"

    @classmethod
    def read(
        cls, secrets: Secrets, kind: str, node: str, next: list[str], anchor: Any, stored: str
    ) -> "Given":
        """From a checkpoint's `COLUMNS`. `runtime.storage.changes` has the parts of a change."""
        change = codec.decode(stored)
        values = {}
        for part in ("set", "append", "merge"):
            for key, value in secrets.mask(visible(change.get(part, {}))).items():
                values[key] = _users_words(value) if key == "messages" else _without_secrets(value)
        values = {k: v for k, v in values.items() if not _SECRET_NAME.search(k[-32:])}
        written = change.get("writes", {}) if kind == "input" else values
        return cls(
            {key: value for key, value in values.items() if key in written},
            {key: value for key, value in values.items() if key not in written},
            kind == "fork",
            set() if anchor else set(change.get("set", ())),
            f"before {next[0]}" if next else f"after {node}" if anchor else "at the end",
        )


def _users_words(messages: Any) -> Any:
    """The text of a transcript's user messages."""
    try:
        transcript.check_messages(messages, exact=False)
    except StateError:  # a graph may keep anything under this name
        return _without_secrets(messages)
    said = (_words(transcript.blocks_of(m)) for m in messages if m["role"] == "user")
    return [text for text in said if text.strip()]


def _words(blocks: list[dict[str, Any]]) -> str:
    texts = [block["text"] for block in blocks if block["type"] == "text"]
    return " ".join([*texts, *map(media.label, filter(media.is_reference, blocks))])


def _without_secrets(value: Any) -> Any:
    if media.is_reference(value):
        return media.label(value)
    if isinstance(value, dict):
        kept = (key for key in value if not _SECRET_NAME.search(key[-32:]))
        return {key: _without_secrets(value[key]) for key in kept}
    return list(map(_without_secrets, value)) if isinstance(value, list) else value


def searchable(title: str, history: list[Given], context: Any = None) -> list[str]:
    """The title, the masked context and every input, as `words.fold` spells them, in parts.

    The first part has the first input. A further input changes only the last part, or adds one.
    """
    given = [_without_secrets(context), *([each.values, each.defaults] for each in history)]
    texts = [title, *("\n".join(texts_in(each))[:SEARCHED_CHARACTERS] for each in given)]
    parts = ["\n".join(filter(None, dict.fromkeys(texts[:3])))]
    for text in filter(None, texts[3:]):
        if len(parts[-1]) + len(text) > _PART_CHARACTERS:
            parts.append(text)
        else:
            parts[-1] += f"\n{text}"
    return [fold(part.replace(MASK, " ")) for part in dict.fromkeys(parts)]


def title(agent: str, history: list[Given]) -> str:
    """What the first input is about. A fork's goes on to say how it differs from its source."""
    first, forks = history[0], [each for each in history if each.is_fork]
    about, others = _with_defaults(first), {}
    for fork in forks:
        inputs = fork.replaces & (first.values.keys() | first.defaults.keys() | about.keys())
        renewed = {k: fork.values[k] for k in fork.values if k in inputs and _has_text(fork, k)}
        before = _summary(about)
        about |= renewed
        # A new input that already shows in the title is left out of the note in brackets.
        told = renewed if _summary(about) != before else {}
        others = {key: value for key, value in fork.values.items() if key not in told}
    words = _shorten(_summary(about) or f"{agent}, with no input", _TITLE_CHARACTERS)
    if not forks:
        return words
    if change := _change_in_words(others):
        return f"{words} (fork: {_shorten(change, _FORK_NOTE_CHARACTERS)})"
    place = "" if forks[-1].values else _shorten(forks[-1].place, _FORK_NOTE_CHARACTERS)
    return f"{words} ({f'fork {place}'.strip()})"


def _with_defaults(given: Given) -> dict[str, Any]:
    """Its values. If none of them can begin a title, a default that can is put first."""
    if not given.values:
        return dict(given.defaults)
    own, default = (_lead(list(_fields("", each))) for each in (given.values, given.defaults))
    return (dict([default]) if default and not own else {}) | given.values


def _has_text(given: Given, key: str) -> bool:
    return any(text.strip() for text in texts_in(given.values[key]))


def _change_in_words(values: dict[str, Any]) -> str:
    """The newest message that a fork added, and each field that it changed."""
    parts = []
    for key, value in values.items():
        texts = list(texts_in(value))
        if key == "messages":
            parts += texts[-1:] or ["messages changed"]
        else:
            parts.append(f"{key} = {', '.join(texts) or codec.as_text(value) or 'nothing'}")
    return ", ".join(parts)


def _summary(values: dict[str, Any]) -> str:
    """The leading text, and then the short values by name: "Outage · to: bo@example.com"."""
    fields = [(name, text) for name, text in _fields("", values) if text.strip() and text != MASK]
    lead = _lead(fields)
    rest = [field for field in fields if field is not lead]
    if lead:
        rest = [field for field in rest if len(field[1]) <= _DETAIL_CHARACTERS]
    details = ", ".join(f"{name}: {text}" for name, text in rest[:20])
    return " · ".join(filter(None, [lead[1] if lead else "", details]))


def _lead(fields: list[tuple[str, str]]) -> tuple[str, str] | None:
    """The field that begins a title: one named like a subject, or else the longest prose."""
    fields = [field for field in fields if field[1].strip()]
    named = (field for subject in _SUBJECTS for field in fields if field[0].lower() == subject)
    prose = [field for field in fields if _SPACED.search(field[1]) or not field[1].isascii()]
    return next(named, None) or max(prose, key=lambda field: len(field[1]), default=None)


def _fields(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Each plain value, under the name of the innermost field that holds it."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(key, item)
    elif isinstance(value, list):
        if name == "messages" or any(isinstance(item, dict | list) for item in value):
            yield from _fields(name, value[0] if value else None)
        else:
            yield name, ", ".join(texts_in(value))
    elif value is not None:
        yield name, codec.as_text(value)


def _shorten(text: str, most: int) -> str:
    words = " ".join(codec.column_text(text.lstrip()[:1000]).split())
    if len(words) <= most:
        return words
    whole_words = re.sub(r"\s?[!-~]*$", "", words[:most])
    return (whole_words if len(whole_words) > most // 2 else words[:most]) + "…"
