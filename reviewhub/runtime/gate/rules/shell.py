"""The helpers that ask what a command line runs and touches."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from reviewhub.runtime.gate.budget import Budget
from reviewhub.runtime.gate.doubt import Unsure, any_true
from reviewhub.runtime.gate.effects.command_lines import CommandLine
from reviewhub.runtime.gate.effects.entries import Tables
from reviewhub.runtime.gate.effects.invocations import Invocation, program_name, read_invocation
from reviewhub.runtime.gate.effects.kinds import RISKY
from reviewhub.runtime.gate.effects.shell_syntax import Word
from reviewhub.runtime.gate.effects.words import NOT_KNOWN
from reviewhub.runtime.gate.paths import WILDCARD, Paths

_MOST_WORDS = 500


def runs(line: CommandLine, wanted: list[str], budget: Budget) -> bool:
    """Whether any part is one of these commands, with these options and words."""
    tables = line.targets.tables
    commands = [read_invocation([Word(t, template=t) for t in w.split()], tables) for w in wanted]
    pairs = ((found, each) for found in line.invocations for each in commands)
    if any_true(lambda pair: _is_run_by(pair[0], pair[1], tables, budget), pairs):
        return True
    if line.doubt:
        raise Unsure(line.doubt)
    return False


def only(line: CommandLine, allowed: list[str]) -> bool:
    """Whether it is nothing but plain commands that each start with one of these."""
    tables = line.targets.tables
    return (
        bool(line.written)
        and line.plain
        and not line.doubt
        and all(any(_starts(w, each.split(), tables) for each in allowed) for w in line.written)
    )


def touches(line: CommandLine, patterns: list[str], paths: Paths) -> bool:
    """Whether any word of it is a path that matches, from the folder that it is used in."""
    doubt = line.doubt
    paths.budget.spend(len(line.words) // 4)
    # In PowerShell, a backslash is part of a path, so a word is also tried as it was written.
    words = {
        (text, word.known, word.glob, tuple(folders))
        for word, folders in line.words
        for text in (word.text, word.source.strip("\"'") if "\\" in word.source else word.text)
    }
    if len(words) > _MOST_WORDS:
        raise Unsure("the command has too many words")
    for text, known, wild, folders in sorted(words):
        if not known:
            doubt = NOT_KNOWN
        if wild:
            paths.budget.spend_once(("wildcard", text), 200 + 40 * len(text))
        if ":" in text:  # in `git show HEAD:a/b`, the path starts from the repository's root
            folders += (paths.project,)
        for path in {line.targets.from_folder(f, p) for f in folders for p in _paths_in(text)}:
            for pattern in patterns:
                try:
                    if paths.matches(path, pattern):
                        return True
                except Unsure as unsure:
                    doubt = str(unsure)
                if wild and _may_expand_to(path, pattern):
                    doubt = "a wildcard in the command may stand for such a path"
    if doubt:
        raise Unsure(doubt)
    return False


def _is_run_by(found: Invocation, wanted: Invocation, tables: Tables, budget: Budget) -> bool:
    if found.names[0] != wanted.names[0]:
        # A wrapper may be given a program that the tables lack, as in `strace ./migrate`.
        handed = [words for role, words in found.inner if role == "handed" and not wanted.known]
        budget.spend(sum(map(len, handed)))
        starts = (w[at:] for w in handed for at in range(len(w)) if _names(w[at], wanted))
        return any(_is_run_by(read_invocation(s, tables), wanted, tables, budget) for s in starts)
    budget.spend(2 * len(found.words))
    subcommands, ours = wanted.names[1:], found.names[1:]
    if "*" in wanted.entry.name or any("*" in name for name in wanted.entry.commands):
        # The tables take any word for a subcommand here, so `aws rm` has no position to keep to.
        if not set(subcommands) <= _terms(found):
            return False
    elif ours[: len(subcommands)] != subcommands:
        # `docker image push` is a `docker push`, but `git stash push` is no `git push`.
        same_effect = wanted.entry.does in RISKY and wanted.entry.does in found.kinds()
        # An option that the tables lack may have a value, which was taken for the subcommand.
        misread = found.maybe_values and set(subcommands) <= _terms(found)
        if not (misread or (same_effect and set(subcommands) <= set(ours))):
            if found.unknown_subcommand and ours == subcommands[: len(ours)]:
                raise Unsure(f"{found.names[0]} is given a command that may be an alias")
            return False
    # `git --force` names no subcommand, so its option is known only by how it is spelt.
    used = [option for option, _ in found.options]
    spellings = {name for name, option in found.entry.options.items() if option in used}
    if _terms(wanted) - set(subcommands) <= _terms(found) | spellings:
        return True
    if not all(word.literal for word in (*found.unclear, *_operands(found, wanted))):
        raise Unsure(NOT_KNOWN)
    return False


def _names(word: Word, wanted: Invocation) -> bool:
    return word.literal and program_name(word.text) == wanted.names[0]


def _terms(invocation: Invocation) -> set[str]:
    """Its words as a set, with each option under the first of its synonyms."""
    inner = [word for _, words in invocation.inner for word in words]
    terms = {*invocation.names[1:], *(word.text for word in (*invocation.operands, *inner))}
    for option, value in invocation.options:
        terms |= {option.name, *([value.text] if value else [])}
    for word in (*invocation.unlisted, *inner):
        if re.fullmatch(r"-[A-Za-z0-9]+", word.text) and "one_dash" not in invocation.traits:
            terms = terms - {word.text} | {f"-{letter}" for letter in word.text[1:]}
        elif word.text.startswith("-"):
            terms = terms - {word.text} | set(word.text.split("=", 1))
    return terms


def _operands(found: Invocation, wanted: Invocation) -> list[Word]:
    """The words of `found` that might turn out to be the ones wanted."""
    names_words = wanted.operands or wanted.inner or any(value for _, value in wanted.options)
    return found.words if names_words else [w for w in found.operands if w.text.startswith("*")]


def _starts(words: list[Word], allowed: list[str], tables: Tables) -> bool:
    program = tables.program(program_name(words[0].text))
    wraps = program and program.does != "run" and {"command", "line"} & set(program.operands)
    if wraps and len(allowed) == 1 and len(words) > 1:
        return False  # allowing `env` must not allow the command that `env` runs
    head = [word.text if word.literal else None for word in words[: len(allowed)]]
    return any(head == [folder + allowed[0], *allowed[1:]] for folder in ("", "/bin/", "/usr/bin/"))


def _paths_in(text: str) -> Iterator[str]:
    """A word may also hold a path, as in `--file=x`, `-fx`, `@x` and `HEAD:x`."""
    tails = {text.rpartition(mark)[2] for mark in "=@:"} | {re.sub(r"^-\w", "", text)}
    return filter(None, {text} | tails)


def _may_expand_to(wild: str, pattern: str) -> bool:
    ours, theirs = posixpath.basename(pattern).casefold(), posixpath.basename(wild).casefold()
    if not ours or "[" in theirs:
        return True
    if not WILDCARD.search(ours):
        return fnmatchcase(ours, theirs)
    # Two patterns may match the same name, unless their fixed beginnings or fixed ends differ.
    a, b = re.split(r"[*?\[\]]", ours), re.split(r"[*?]", theirs)
    begin = a[0].startswith(b[0]) or b[0].startswith(a[0])
    return begin and (a[-1].endswith(b[-1]) or b[-1].endswith(a[-1]))
