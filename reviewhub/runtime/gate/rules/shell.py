"""What a command line runs and touches, seen through wrappers such as `sudo` and `sh -c`."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from reviewhub.runtime.gate.rules.budget import Budget
from reviewhub.runtime.gate.rules.paths import Paths
from reviewhub.runtime.gate.rules.shell_syntax import Script, Word, parse
from reviewhub.runtime.gate.rules.spec import Unsure

_SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "csh", "tcsh"}
# These take a command line as one argument, or as several.
_TAKE_COMMAND_TEXT = {"env", "su", "ssh", "watch", "trap", "flock", "script", "parallel", "runuser"}
_WRAPPERS = _TAKE_COMMAND_TEXT | {
    *("sudo", "doas", "command", "builtin", "exec", "time", "timeout", "nice", "ionice", "nohup"),
    *("setsid", "stdbuf", "xargs", "busybox", "chroot", "strace", "taskset", "unshare", "noglob"),
}
_CHANGE_THE_SHELL = {"source", ".", "alias", "hash", "enable"}
_FIND_RUNS = {"-exec", "-execdir", "-ok", "-okdir"}
# Past these limits a command is not read, so that one call cannot slow the hub.
_LONGEST, _MOST_COMMANDS, _MOST_WORDS = 32_000, 500, 500


class CommandLine:
    def __init__(self, text: str) -> None:
        self.script = Script()
        # Each wrapper has options of its own, so any of its words may be where a command starts.
        self.wrapped: list[list[Word]] = []
        if len(text) > _LONGEST:
            self.script.doubt = "the command is too long to read"
            return
        self._characters_left = min(8 * len(text), _LONGEST)  # for inner shells' text
        parse(text, self.script)
        for words in self.script.commands:  # which grows as inner commands are found
            if len(self.script.commands) + len(self.wrapped) > _MOST_COMMANDS:
                self.script.doubt = "the command has too many parts"
                break
            self._unwrap(words)

    def runs(self, wanted: list[str], budget: Budget) -> bool:
        """Whether any part is one of these programs, with these words among its arguments."""
        doubt = self.script.doubt
        for words in self.script.commands + self.wrapped:
            if not words[0].literal:
                doubt = "a program's name is only worked out as the command runs"
                continue
            for program, *needed in map(str.split, wanted):
                if _program(words[0]) == _program(Word(program)):
                    budget.spend(2 * len(words))
                    if _options(needed) <= _options([word.text for word in words[1:]]):
                        return True
                    if not all(word.literal for word in words):
                        doubt = "an argument is only worked out as the command runs"
        if doubt:
            raise Unsure(doubt)
        return False

    def only(self, allowed: list[str]) -> bool:
        """Whether it is nothing but plain commands that each start with one of these."""
        script = self.script
        return (
            bool(script.commands)
            and script.plain
            and not script.doubt
            and all(any(_starts(w, each.split()) for each in allowed) for w in script.commands)
        )

    def touches(self, patterns: list[str], paths: Paths) -> bool:
        """Whether any word of it is a path that matches."""
        commands, doubt = self.script.commands + self.wrapped, self.script.doubt
        paths.budget.spend(sum(map(len, (*commands, self.script.values))) // 4)
        views = [paths]
        if any(_program(words[0]) in ("cd", "pushd") for words in commands):
            elsewhere = replace(paths.place, cwd="", local=False)
            views.append(Paths(elsewhere, paths.reading, paths.budget))
        words = {
            (w.text, w.known, w.glob) for each in (*commands, self.script.values) for w in each
        }
        if len(words) > _MOST_WORDS:
            raise Unsure("the command has too many words")
        for text, known, wild in sorted(words):
            if not known:
                doubt = "an argument is only worked out as the command runs"
            if wild:
                paths.budget.spend_once(("wildcard", text), 200 + 40 * len(text))
            for path, pattern, view in _paths_to_try(text, patterns, views):
                try:
                    if view.matches(path, pattern):
                        return True
                except Unsure as unsure:
                    doubt = str(unsure)
                if wild and _may_expand_to(path, pattern):
                    doubt = "a wildcard in the command may stand for such a path"
        if doubt:
            raise Unsure(doubt)
        return False

    def _unwrap(self, words: list[Word]) -> None:
        program = _program(words[0])
        if program not in _WRAPPERS:
            self._find_inner_commands(words)
            return
        if len(words) > _MOST_WORDS:
            self.script.doubt = "the command has too many parts"
            return
        names = [_program(word) for word in words]
        from_input = [Word(known=False)] if {"xargs", "parallel"} & set(names) else []
        if from_input and sum(name in _WRAPPERS or name in _SHELLS for name in names) > 1:
            self.script.doubt = "the command builds other commands from its input"
        for start in range(1, len(words)):
            self.wrapped.append(words[start:] + from_input)
            self._find_inner_commands(words[start:], guess=True)
            if _TAKE_COMMAND_TEXT.intersection(names[:start]) and re.search(
                r"[^\w@%+=:,./-]", words[start].text
            ):
                self._parse_inner(re.sub(r"^(-[Sc]|--[\w-]+=)", "", words[start].text))

    def _find_inner_commands(self, words: list[Word], guess: bool = False) -> None:
        """Find the commands that this one is given as arguments."""
        program, rest = _program(words[0]), words[1:]
        if program in _SHELLS or program == "eval":
            if not all(word.literal for word in rest):
                self.script.doubt = "a shell is given text that is only worked out as it runs"
            if program == "eval":
                self._parse_inner(" ".join(word.text for word in rest))
            elif rest and re.fullmatch(r"-[a-z]*c[a-z]*", _first_flags(rest)):
                for word in rest:
                    if not word.text.startswith("-") or not re.fullmatch(r"[\w-]+", word.text):
                        self._parse_inner(word.text)
            else:
                self.script.doubt = "a shell runs a script that the command does not show"
        elif program in _CHANGE_THE_SHELL and not (guess and not rest):
            self.script.doubt = "the command loads a script, or changes what names mean"
        elif program == "find":
            found = [replace(word, known=word.known and "{}" not in word.text) for word in rest]
            for at, word in enumerate(rest[:-1]):
                if word.text in _FIND_RUNS and len(self.script.commands) <= _MOST_COMMANDS:
                    self.script.commands.append(found[at + 1 :])

    def _parse_inner(self, text: str) -> None:
        self._characters_left -= len(text)
        if self._characters_left < 0:
            self.script.doubt = "the command has too many parts"
        else:
            parse(text, self.script)


def _program(word: Word) -> str:
    return posixpath.basename(word.text).lstrip("=").casefold().removesuffix(".exe")


def _first_flags(words: list[Word]) -> str:
    """A shell's leading options, joined into one. A -c after them belongs to its script."""
    flags = "-"
    for word in words:
        if not word.text.startswith("-"):
            break
        flags += "" if word.text.startswith("--") else word.text[1:].lower()
    return flags


def _options(words: list[str]) -> set[str]:
    """The words as a set, in which `-rf` equals `-r -f`, and `--force=x` includes `--force`."""
    found = set()
    for word in words:
        if re.fullmatch(r"-[A-Za-z0-9]+", word):
            found |= {f"-{letter}" for letter in word[1:]}
        else:
            found |= {word, word.partition("=")[0] if word.startswith("--") else word}
    return found


def _starts(words: list[Word], allowed: list[str]) -> bool:
    if len(allowed) == 1 and len(words) > 1 and _program(words[0]) in _WRAPPERS:
        return False  # allowing `env` must not allow the command that `env` runs
    head = [word.text if word.literal else None for word in words[: len(allowed)]]
    return any(head == [folder + allowed[0], *allowed[1:]] for folder in ("", "/bin/", "/usr/bin/"))


def _paths_to_try(
    text: str, patterns: list[str], views: list[Paths]
) -> Iterator[tuple[str, str, Paths]]:
    """A word may also hold a path, as in `--file=x`, `-fx`, `@x` and `HEAD:x`."""
    tails = {text.rpartition(mark)[2] for mark in "=@:"} | {re.sub(r"^-\w", "", text)}
    for path in filter(None, {text} | tails):
        yield from ((path, pattern, view) for pattern in patterns for view in views)


def _may_expand_to(wild: str, pattern: str) -> bool:
    ours, theirs = posixpath.basename(pattern).casefold(), posixpath.basename(wild).casefold()
    if not ours or "[" in theirs:
        return True
    if not re.search(r"[*?\[]", ours):
        return fnmatchcase(ours, theirs)
    # Two patterns may match the same name, unless their fixed beginnings or fixed ends differ.
    a, b = re.split(r"[*?\[\]]", ours), re.split(r"[*?]", theirs)
    begin = a[0].startswith(b[0]) or b[0].startswith(a[0])
    return begin and (a[-1].endswith(b[-1]) or b[-1].endswith(a[-1]))
