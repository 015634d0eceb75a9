"""The effects of one word of a command, given its role: a file to read, a URL, a sed script."""

import posixpath
import re
from dataclasses import dataclass, field, replace
from typing import Protocol

from reviewhub.runtime.gate.effects import snippets
from reviewhub.runtime.gate.effects.invocations import Invocation
from reviewhub.runtime.gate.effects.kinds import Effect
from reviewhub.runtime.gate.effects.shell_syntax import GAP, Word
from reviewhub.runtime.gate.effects.targets import Targets, is_inside

NOT_KNOWN = "an argument is only worked out as the command runs"
# Stands for the file names that `xargs` or `find -exec` add to a command.
FOUND = Word(known=False, template=f"{GAP}found{GAP}", source="the files that it is given")
PIPE = f"{GAP}({GAP}"  # the template of a word such as <(ls)
HERE = Word(".", template=".")
_REMOTE = re.compile(r"(?:[\w.-]+@)?([\w.-]+):(?!\\)")  # as in ann@host:file
_BRANCH = re.compile(
    r"-|main|master|trunk|develop|HEAD[~^\d]*|[0-9a-f]{7,40}|v\d[\w.-]*"
    r"|(origin|upstream|feat|feature|fix|bugfix|hotfix|chore|refactor|release)[/-].+"
)
_SWITCH = re.compile(r"/[A-Za-z]+:")  # as in /p:Name=value
_ELSEWHERE = re.compile(r"-$|/dev/|[a-z]{2,}:")  # a script that is no file: input, a URL, a package
_URL = re.compile(r"(https?|file)://", re.IGNORECASE)


@dataclass(frozen=True)
class Position:
    """Where a command stands in its line."""

    folders: list[str]  # where it may run, as paths from the call's own folder
    part: str  # the text to mark on a card
    found: list[Word] | None = None  # the search whose file names it is given
    assignments: list[Word] = field(default_factory=list)
    depth: int = 0  # how many wrappers it is behind


class Line(Protocol):
    """What a reader needs of the `CommandLine` that it adds to."""

    targets: Targets
    effects: list[Effect]
    invocations: list[Invocation]
    written: list[list[Word]]
    words: list[tuple[Word, list[str]]]
    plain: bool
    doubt: str

    def note(self, invocation: Invocation, position: Position) -> None: ...
    def add_doubt(self, why: str, part: str) -> None: ...
    def read_text(self, text: str, position: Position) -> None: ...


class WordReader:
    def __init__(self, line: Line, position: Position) -> None:
        self.line, self.position = line, position
        self.targets, self.tables = line.targets, line.targets.tables
        self.prefix: list[str] = []  # what a grant to run the command would name
        self.own_names: list[str] = []  # of scripts and tasks, which the project chose

    def add(self, kind: str, target: str) -> None:
        self.line.effects.append(Effect(kind, target, self.position.part))

    def read_word(self, role: str, word: Word) -> None:
        match role:
            case "text" | "attached" | "pair":
                self._read_text(word)
            case "endpoint" if word.template.startswith(("repos/", "/repos/")):
                self._read_text(word)
            case "reads" | "lists" | "edits" | "deletes":
                self.read_path(role, word)
            case "into":
                self.read_path("edits", word)
            case "variable" if word.text.partition("=")[0].isupper():
                self.read_exported(word)
            case "variable":
                self.check_variable(word)
            case "shell":
                self._read_shell_text(word)
            case "url" if word.known or (
                re.match(r"\w+://[^/\0]+/", word.template) and not word.splits
            ):
                self._read_text(word)
                self._add_all(self.targets.of_url(word.text))
            case _ if not word.known:
                self._read_text(word)
                self.add("code", NOT_KNOWN)
            case _:
                self._read_known(role, word)

    def read_path(self, role: str, word: Word) -> None:
        if word == FOUND and role in ("reads", "lists") and self.position.found:
            for each in self.position.found[1:]:  # as in `find . -name .env | xargs cat`
                self._add_if_risky(role, each.text, True)
        elif word.known and word.text != "-":
            self._add_all(self._effects_of(role, word.text, word.glob))
            if role == "reads" and ":" in word.text:  # as in `git show HEAD:.env`
                self._add_if_risky(role, f"./{word.text.rpartition(':')[2]}", word.glob)
        elif not word.known and word.template != PIPE:
            self._read_text(word)
            self.add(*(("delete", word.source) if role == "deletes" else ("code", NOT_KNOWN)))

    def read_maybe_path(self, word: Word) -> None:
        """Nobody knows what the program does with this word, so a path in it may be written."""
        if not word.known:
            self.read_path("path", word)
            return
        for text in dict.fromkeys(
            [re.sub(r"^-\w|^@", "", word.text), word.text.rpartition("=")[2]]
        ):
            if _URL.match(text):
                self._add_all(self.targets.of_url(text))
            elif _SWITCH.match(text):
                break
            elif re.match(r"[/~]|\.\./", text) or re.fullmatch(r"(?=.*[./\\])\S+", text):
                self._add_all(self._effects_of("path", text, word.glob))

    def read_destination(self, folder: Word, source: Word, *, moves: bool) -> None:
        """`cp x/.envrc .` writes a file that no word of the command names."""
        made = f"{folder.text}/{posixpath.basename(source.text.rstrip('/'))}"
        effects = self._effects_of("edits", made, source.glob)
        self._add_all([each for each in effects if each.kind == "sensitive"])
        in_project = [Effect("edit", self.targets.project)]
        moves_out = moves and effects != in_project
        if moves_out and self._effects_of("edits", source.text, source.glob) == in_project:
            self.add("delete", source.source)  # it leaves the project

    def read_copied(self, word: Word, *, last: bool) -> None:
        """An operand of `scp` or `rsync`, which may be on another machine."""
        if remote := _REMOTE.match(word.text):
            self.add("publish" if last else "fetch", remote[1].lower())
        else:
            self.read_path("edits" if last else "reads", word)

    def read_redirection(self, operator: str, word: Word) -> None:
        if operator in ("<<", "<<<"):
            self._read_text(word)
        else:
            self.line.words.append((word, self.position.folders))
            self.read_path("reads" if operator in ("<", "<&") else "edits", word)

    def check_variable(self, word: Word) -> None:
        """For `NAME=value` or `NAME`. Some, such as PATH, make a program run something else."""
        name = word.template.partition("=")[0].removesuffix("+")
        if not re.fullmatch(r"\w+", name):
            self.add("code", NOT_KNOWN)
        elif self.tables.is_listed("unsafe_variables", name) and not self._is_safe(word):
            self.add("code", f"{name} changes what programs do")

    def read_exported(self, word: Word) -> None:
        """A variable that programs get. A yes to `migrate` is none to `ENV=production migrate`."""
        self.check_variable(word)
        if self._is_safe(word):
            return
        name, equals, value = word.text.partition("=")
        if name.endswith(("_HOME", "PATH", "ROOT")):  # where to find things
            self.read_path("lists", replace(word, text=value))
        else:
            self.read_maybe_path(replace(word, text=value))
        secret = self.tables.is_listed("secret_variables", name)
        shown = value if re.fullmatch(r"[\w.:/,-]{0,60}", value) and not secret else "…"
        self.add("run", f"with {name}{equals}{shown}")

    def _is_safe(self, word: Word) -> bool:
        spellings = (word.template.partition("=")[0], word.template)
        return any(self.tables.is_listed("safe_variables", each) for each in spellings)

    def script_name(self, path: str) -> str:
        """From the project's root, so that a grant does not pass another file of the same name."""
        project, names = self.targets.project, []
        for folder in self.position.folders:
            found = self.targets.resolve(self.targets.from_folder(folder, path))
            inside = is_inside(found, project)
            names.append(
                posixpath.join(".", posixpath.relpath(found, project)).removesuffix("/.")
                if inside
                else found
            )
        self.own_names.append(posixpath.basename(path))
        return " or ".join(dict.fromkeys(names))

    def _read_known(self, role: str, word: Word) -> None:
        text, program = word.text, " ".join(self.prefix)
        match role:
            case "folder":
                folders = [self.targets.from_folder(each, text) for each in self.position.folders]
                self.position = replace(self.position, folders=folders)
                if word.glob:
                    self.add("code", NOT_KNOWN)
            case "name" if "=" in text:  # as in `make CC=clang`
                self.read_exported(word)
                if re.search(r"[\s;|&$`<>]", text):
                    self.add("code", program)
            case "name" if not text.isdigit():  # a number is the value of an option, as in -j 8
                self.prefix.append(text)
                self.own_names.append(text)
            case "script" if _ELSEWHERE.match(text) or word.glob:
                self.add("code", program)
            case "script":
                self.prefix.append(self.script_name(text))
                self._add_if_risky("reads", text, False)
            case "branch" if _BRANCH.fullmatch(text) and not word.glob:
                pass
            case "branch" if re.search(r"^\.|\.[A-Za-z]\w{0,5}$|/$|\*", text):
                self.add("delete", f"changes to {text}")  # it names a file, not a branch
            case "branch":
                self.add("code", f"{text} may be a branch, or files whose changes would be lost")
            case "data" if file := re.match(r"(?:[\w.-]*=?@|[\w.-]+=<)([^;]+)", text):
                self.read_path("reads", Word(file[1]))
            case "pattern" if not text.startswith("!"):  # it picks the files that a search opens
                self._add_if_risky("reads", text, True)
            case "printed" if self.tables.is_listed("secret_variables", text):
                self.add("sensitive", f"${text}")
            case "source" if "::" in text:  # git's `ext::` runs a command
                self.add("code", program)
            case "source" | "endpoint" if "://" in text:
                self._add_all(self.targets.of_url(re.sub(r"^(ssh|git)://", "https://", text)))
            case "source" if remote := re.match(r"[\w.-]+@([\w.-]+):", text):
                self.add("fetch", remote[1].lower())
            case "source":
                self.read_path("lists", word)
            case "package" if "@" in text:  # `go run` downloads it
                self.add("install", f"{program} {text}")
            case "package":
                self._read_known("script", word)
            case "resource" if re.search(r"(?i)(^|,)secrets?\b", text):
                self.add("sensitive", f"{program} secrets")
            case "database":  # without its password
                self.prefix.append(re.sub(r"(?<=//).*@|password=\S*|\?.*", "", text))
            case "inline":
                self.add("code", program)
            case "path":
                self.read_maybe_path(word)
            case _ if role in snippets.READERS:
                if kind := snippets.READERS[role](text):
                    self.add(kind, program)

    def _read_text(self, word: Word) -> None:
        for name in word.template.split(GAP)[1::2]:
            if self.tables.is_listed("secret_variables", re.sub(r"^\{#?(\w+).*", r"\1", name)):
                self.add("sensitive", f"${name}")

    def _read_shell_text(self, word: Word) -> None:
        self.line.read_text(re.sub(f"{GAP}[^{GAP}]*{GAP}", "${x}", word.template), self.position)
        if not word.literal:
            why = "a shell is given text that is only worked out as it runs"
            self.line.add_doubt(why, self.position.part)

    def _effects_of(self, role: str, path: str, wild: bool) -> list[Effect]:
        paths = (self.targets.from_folder(folder, path) for folder in self.position.folders)
        return [effect for each in paths for effect in self.targets.of_path(role, each, wild=wild)]

    def _add_if_risky(self, role: str, path: str, wild: bool) -> None:
        self._add_all([each for each in self._effects_of(role, path, wild) if each.risky])

    def _add_all(self, effects: list[Effect]) -> None:
        for each in effects:
            self.add(each.kind, each.target)
