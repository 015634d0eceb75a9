"""The words that the hub and its libraries store by themselves, which are nobody's name.

Keys, fixed values, class paths and stock sentences lie among what people wrote, in JSON, msgpack,
mail and logs. They are read from the source that writes them, since a list would fall behind it.
"""

import ast
import re
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

from reviewhub.erasure import punctuation
from reviewhub.refusals import Invalid

# By package, the files that say what it stores.
_SOURCES = {
    "reviewhub": ("**/*.py",),
    "anthropic": ("types/*.py", "types/beta/*.py"),
    "langchain_core": ("messages/*.py", "load/serializable.py"),
    "langgraph": (
        "types.py",
        "_internal/_constants.py",
        "checkpoint/base/*.py",
        "checkpoint/serde/*.py",
    ),
    "pypdf": ("constants.py",),
}
_LEFT_OUT = {"dashboard", "demo", "management", "migrations"}
_FORMAT_WORDS = ("true", "false", "null", "quoted-printable")  # of JSON and of mail
_JSON_SIGNS = '"{}[]:,'
_WORD = re.compile("[a-z]+")
_PLAIN_WORDS = re.compile("[a-z]+(?: [a-z]+)*")
# Random letters spell a short name now and then.
_RANDOM = (
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    r"\b(?=[a-f]*\d)[0-9a-f]{16,}\b",
    r"\b(?:msg|req|toolu|srvtoolu)_01[a-z0-9]{20,}",
    r'(?:signature|encrypted_content|encrypted_index)\\*": ?\\*"[a-z0-9+/=]{40,}',
)
_WORD_START = r"(?:(?<![a-z])|(?<=\\[nrt]))"
# In msgpack a small number follows its key as one byte, which can read as a letter.
_WORD_END = r"(?=[^a-z]|\Z|[a-z]\ufffd)"


def structure_around(folded: str) -> re.Pattern[str] | None:
    """Matches what holds this text without meaning it, as `messages` holds Sage.

    Refuses a text that the hub writes just as it is, since no search could tell whose it is.
    """
    if not _WORD.search(folded):
        return None
    if _PLAIN_WORDS.fullmatch(name := folded.strip(_JSON_SIGNS)):
        if name not in (words := set(_words_with(name))):
            own = [f"{_WORD_START}(?:{'|'.join(sorted(words))}){_WORD_END}"] if words else []
            return re.compile("|".join([*_RANDOM, *own]), re.IGNORECASE | re.ASCII)
    elif not (any(_strings_with(folded)) or _is_own_json(folded)):
        return None
    raise Invalid(
        "This text is part of the hub's own vocabulary: the keys, fixed values and sentences that "
        "it stores with what people write. It would match threads that have nothing to do with it. "
        "Give more of it, such as the full name or an address, or erase by thread."
    )


def _is_own_json(folded: str) -> bool:
    words = re.findall(r"[^\W_]+", folded)
    return '":' in folded and all(word in _words_with(word) for word in words)


def _words_with(piece: str) -> Iterator[str]:
    """Each with the rest of the words that it begins and ends in: `the list` for He Li."""
    around = re.compile(f"[a-z]*{re.escape(piece)}[a-z]*")
    strings = chain(_FORMAT_WORDS, _strings_with(piece))
    return (words for each in strings for words in around.findall(each))


def _strings_with(piece: str) -> Iterator[str]:
    for file, module, source in _sources():
        if piece in module:
            yield module
        if piece in source:  # most names are in no file, and then none is parsed
            yield from (each for each in _strings_of(file) if piece in each)


@cache
def _sources() -> list[tuple[Path, str, str]]:
    """Each file, with its module's name and its text in lower case. None is imported."""
    found = []
    for package, patterns in _SOURCES.items():
        spec = find_spec(package)
        for root in map(Path, (spec and spec.submodule_search_locations) or ()):
            for file in (each for pattern in patterns for each in root.glob(pattern)):
                parts = file.relative_to(root).with_suffix("").parts
                if _LEFT_OUT.isdisjoint(parts):
                    module = ".".join([package, *parts])
                    source = punctuation.plain(file.read_text("utf-8").lower())
                    found.append((file, module, source))
    return found


@cache
def _strings_of(file: Path) -> set[str]:
    """Its strings but for docstrings, and the names that can become keys or class paths."""
    strings, nodes = set(), list[ast.AST]([ast.parse(file.read_bytes())])
    while nodes:
        match node := nodes.pop():
            case ast.Expr(value=ast.Constant()):
                continue
            case (
                ast.Constant(value=str(name))
                | ast.ClassDef(name=name)
                | ast.AnnAssign(target=ast.Name(id=name))
                | ast.keyword(arg=str(name))
            ):
                strings.add(punctuation.plain(name.lower()))
        nodes += ast.iter_child_nodes(node)
    return {each for each in strings if "(?" not in each}  # regular expressions are not stored
