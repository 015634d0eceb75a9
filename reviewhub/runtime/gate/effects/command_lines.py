"""Follows a command line from part to part: which folder each runs in, and with which words."""

import itertools
import re
from dataclasses import dataclass, field, replace

import bracex

from reviewhub.runtime.gate.budget import OverBudget
from reviewhub.runtime.gate.doubt import Unsure
from reviewhub.runtime.gate.effects.entries import Tables
from reviewhub.runtime.gate.effects.invocations import Invocation
from reviewhub.runtime.gate.effects.kinds import Effect
from reviewhub.runtime.gate.effects.programs import ProgramReader
from reviewhub.runtime.gate.effects.shell_syntax import GAP, Command, Word, parse
from reviewhub.runtime.gate.effects.targets import Targets
from reviewhub.runtime.gate.effects.words import Position
from reviewhub.runtime.gate.paths import WILDCARD, Place

# Past these limits a command is not read, so that one call cannot slow the hub.
LONGEST, _MOST_PARTS, _MOST_WORDS, _MOST_VARIANTS, _MOST_FOLDERS = 32_000, 500, 5000, 32, 16
_NUMBER = [Word("0", template="0")]
_ALWAYS_KNOWN = {
    "HOME": [Word("~", template="~")],
    "PWD": [Word(".", template=".")],
    **dict.fromkeys(("?", "$", "!", "RANDOM"), _NUMBER),
}

Variables = dict[str, list[Word]]  # each with the values that it may have


@dataclass
class _Shell:
    """What one shell knows. A `cd` or an assignment is sure only along a chain of `&&`."""

    folders: list[str]  # where the next part may run, if it follows an &&
    fallback: list[str]  # where it may run otherwise
    variables: Variables
    chained: set[str] = field(default_factory=set)  # variables that end with the chain
    loops: list[str] = field(default_factory=list)  # the variable of each open loop
    branched: bool = False  # it has met an `if` or a loop, so a part may be skipped
    found: list[Word] | None = None  # the search whose file names this pipe carries


class CommandLine:
    def __init__(self, text: str, place: Place, tables: Tables) -> None:
        self.targets = Targets(place, tables)
        self.effects: list[Effect] = []
        self.invocations: list[Invocation] = []
        self.written: list[list[Word]] = []  # its commands, but for those behind a wrapper
        self.words: list[tuple[Word, list[str]]] = []  # each with the folders that it is used in
        self.plain = True  # nothing but commands with known words, in chains and pipes
        self.doubt = ""  # why it may run more than `invocations`
        self._characters_left = LONGEST + min(7 * len(text), LONGEST)  # for inner shells too
        try:
            if len(text) > LONGEST:
                raise Unsure("the command is too long to read")
            self.read_text(text, Position([""], ""))
        except (Unsure, OverBudget, RecursionError) as error:
            why = str(error) if isinstance(error, Unsure) else "the command has too many parts"
            self.add_doubt(why, "")

    def add_doubt(self, why: str, part: str) -> None:
        self.doubt = why
        self.effects.append(Effect("code", why, part))

    def note(self, invocation: Invocation, position: Position) -> None:
        self.invocations.append(invocation)
        self.words += [(word, position.folders) for word in invocation.words]
        if len(self.invocations) > _MOST_PARTS or len(self.words) > _MOST_WORDS:
            raise Unsure("the command has too many parts")

    def read_text(self, text: str, position: Position) -> None:
        """Read the whole line, or the text that it gives to another shell."""
        self._characters_left -= len(text) + 100
        if self._characters_left < 0:
            raise Unsure("the command has too many parts")
        script = parse(text)
        self.plain &= script.plain
        shell = _Shell(position.folders, position.folders, dict(_ALWAYS_KNOWN))
        self._read_commands(script.commands, shell, position.part)
        if script.doubt:
            self.add_doubt(script.doubt, position.part)

    def _read_commands(self, commands: list[Command], shell: _Shell, part: str) -> None:
        for command in commands:
            if command.before not in ("&&", "|", "|&"):
                shell.folders = shell.fallback
                for name in shell.chained:
                    shell.variables.pop(name, None)
            if command.before != "|":
                shell.found = None
            if "done" in command.keywords and shell.loops:
                shell.variables.pop(shell.loops.pop(), None)
            if {"while", "until"}.intersection(command.keywords):
                shell.loops.append("")
            shell.branched |= bool(command.keywords)
            for inner in command.subshells:
                copy = _Shell(shell.folders, shell.folders, dict(shell.variables))
                self._read_commands(inner, copy, part)
            self._read_command(command, shell, Position(shell.folders, part or command.source))

    def _read_command(self, command: Command, shell: _Shell, position: Position) -> None:
        position = replace(position, found=shell.found)
        reader = ProgramReader(self, position)
        first = command.words[0].source if command.words else ""
        for operator, target in command.redirections:
            for word in itertools.chain(*_variants([target], shell.variables)):
                reader.read_redirection(operator, word)
        self.words += [(word, shell.folders) for word in command.assignments]
        if first == "for":
            self._open_loop(command.words[1:], shell, reader)
        elif command.words:
            self.written.append(command.words)
            variants = _variants(command.words[1:], shell.variables)
            if first in ("cd", "pushd", "popd"):
                self._change_folder(command, variants, shell, position)
            else:
                self._run(command, variants, shell, position)
        else:
            for word in command.assignments:
                reader.check_variable(word)
                self._assign(command, word, shell, position)

    def _run(
        self, command: Command, variants: list[list[Word]], shell: _Shell, position: Position
    ) -> None:
        each_way = _variants(command.assignments, shell.variables)
        assignments = list(itertools.chain(*each_way))
        for words in variants:
            reader = ProgramReader(self, replace(position, assignments=assignments))
            invocation = reader.read([command.words[0], *words])
            for operator, text in command.redirections:
                if operator in ("<<", "<<<"):
                    reader.read_input(invocation, text)
        for role, word in invocation.operands_by_role():
            if role == "variable":
                self._forget(word.text.partition("=")[0], shell, position)
        if "finds" in invocation.traits:
            shell.found = invocation.words
        elif "filters" not in invocation.traits:
            shell.found = None

    def _change_folder(
        self, command: Command, variants: list[list[Word]], shell: _Shell, position: Position
    ) -> None:
        folders = []
        for words in variants:
            ProgramReader(self, position).recognise([command.words[0], *words])
            if command.words[0].text == "popd":
                folders += shell.fallback
                continue
            given = [word for word in words if word.text not in ("-P", "-L", "--")]
            to = given[0] if given else _ALWAYS_KNOWN["HOME"][0]
            # In a loop, each round would start from where the last one ended.
            if len(given) > 1 or not to.literal or to.text[:1] in "-+" or shell.loops:
                why = "the folder that it changes to is only worked out as it runs"
                self.effects.append(Effect("code", why, position.part))
                self.words.append((Word(known=False), shell.folders))
            folders += [self.targets.from_folder(each, to.text) for each in shell.folders]
        sure = not command.keywords and command.before[:1] != "|" and command.after == "&&"
        shell.folders = list(dict.fromkeys(folders + ([] if sure else shell.folders)))
        shell.fallback = list(dict.fromkeys(shell.fallback + folders))
        if len(shell.fallback) > _MOST_FOLDERS:
            raise Unsure("the command changes folder too often to follow")

    def _open_loop(self, words: list[Word], shell: _Shell, reader: ProgramReader) -> None:
        name = words[0].text if words else ""
        for word in words[:1]:
            reader.check_variable(word)
        self._forget(name, shell, reader.position)
        shell.loops.append(name)
        shell.branched = True
        self.words += [(word, shell.folders) for word in words[2:]]
        values = [word for each in _variants(words[2:], shell.variables) for word in each]
        if values and all(map(_is_one_word, values)):
            shell.variables[name] = values

    def _assign(self, command: Command, word: Word, shell: _Shell, position: Position) -> None:
        name, _, template = word.template.partition("=")
        value = replace(word, text=word.text.partition("=")[2], template=template, braces=False)
        values = [each for words in _variants([value], shell.variables) for each in words]
        self._forget(name.rstrip("+"), shell, position)
        in_subshell = command.after[:1] == "|" or command.after == "&"
        skippable = shell.branched or command.before[:1] == "|"
        if not (in_subshell or skippable) and all(map(_is_one_word, values)):
            shell.variables[name] = values
            if command.before == "&&":
                shell.chained.add(name)

    def _forget(self, name: str, shell: _Shell, position: Position) -> None:
        if shell.variables.pop(name, None) and shell.loops:
            self.add_doubt("a variable changes inside a loop", position.part)


def _is_one_word(value: Word) -> bool:
    return value.known and bool(re.fullmatch(r"\S+", value.text))


def _variants(words: list[Word], variables: Variables) -> list[list[Word]]:
    """The words, once for each set of values that their known variables may have."""
    words = [each for word in words for each in _without_braces(word)]
    names = {name for word in words for name in word.template.split(GAP)[1::2]}
    known = sorted(names & variables.keys())
    combinations = itertools.product(*(variables[name] for name in known))
    choices = list(itertools.islice(combinations, _MOST_VARIANTS + 1))
    if not known or len(choices) > _MOST_VARIANTS:
        return [words]
    return [[_filled(word, dict(zip(known, c, strict=True))) for word in words] for c in choices]


def _without_braces(word: Word) -> list[Word]:
    try:
        texts = bracex.expand(word.text, limit=_MOST_VARIANTS) if word.braces else []
    except bracex.ExpansionLimitException:
        texts = []
    return [Word(text, glob=word.glob, template=text, source=text) for text in texts] or [word]


def _filled(word: Word, values: dict[str, Word]) -> Word:
    pieces = word.template.split(GAP)
    names = pieces[1::2]
    # `~` and `.` stand for $HOME and $PWD only at the start of a path.
    misplaced = {"HOME", "PWD"}.intersection(names[1:] if pieces[0][-1:] in ("", "=") else names)
    if not names or misplaced or not values.keys() >= set(names):
        return word
    if names[0] in ("HOME", "PWD") and (len(names) > 1 or pieces[2][:1] not in ("", "/")):
        return word
    pieces[1::2] = [values[name].text for name in names]
    text = "".join(pieces)
    wild = word.glob or any(WILDCARD.search(values[name].text) for name in names)
    return Word(text, glob=wild, template=text, source=word.source)
