"""Splits a command line as sh and bash do, and says so wherever it cannot be sure.

It is not a full grammar, on purpose. Existing parsers guess at what they cannot read, and a wrong
guess could allow a command: tree-sitter-bash reads `ls`, a newline and `\\rm x` as one harmless
command.
"""

import re
from dataclasses import dataclass, field

from reviewhub.runtime.gate.doubt import Unsure

_BLANK = re.compile(r"(?:[ \t]|\\\n)*")
_REDIRECT = re.compile(r"(?:\d?(?:<<<|<<-?|<>|<&|>&|>>|>\||<|>)|&>>?)(?!\()")
_SEPARATOR = re.compile(r"&&|\|\||\|&|[;&|\n]")
_VARIABLE = re.compile(r"\$(?:[A-Za-z_]\w*|[\d@*#?$!-]|\{\w+\})", re.ASCII)
# Such as ${x:-none} and ${x%.py}. These forms neither assign nor run anything.
_TRIMMED = re.compile(
    r"\$\{#?\w+(?:\[[\d@*]\])?(?:(?::?[-+?]|[#%/])[\w ./:,*#%+=@-]*)?\}", re.ASCII
)
# Bash evaluates a variable in a sum, and its value may hold a command, so only numbers are read.
_SUM = re.compile(r"\$\(\([\d +*/%-]+\)\)", re.ASCII)
_ESCAPED_TEXT = re.compile(r"\$'((?:[^'\\]|\\[nt])*)'")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=", re.ASCII)
_BACKQUOTED = re.compile(r"`([^`\\]*)`")
_ORDINARY = re.compile(r"[\w./=:@%+-]+")
_ORDINARY_IN_QUOTES = re.compile(r'[^"\\$`]+')
_KEYWORDS = {"if", "then", "elif", "else", "fi", "while", "until", "do", "done", "{", "}", "!"}
_UNSUPPORTED = {"case", "function", "coproc"}
_DEEPEST = 20
# In a word's template, a variable's name stands between two of these. No command can hold one.
GAP = "\0"


@dataclass
class Word:
    text: str = ""  # without its quotes, and without the parts that are not known
    known: bool = True  # False if part of it is worked out as the command runs
    glob: bool = False
    template: str = ""  # the text, with a gap for each variable or substitution
    splits: bool = False  # a gap is outside quotes, so it may turn into several words
    braces: bool = False  # it has a list such as {a,b}, and no quotes or gaps
    source: str = ""  # as it was written

    @property
    def literal(self) -> bool:
        return self.known and not self.glob

    def add(self, text: str) -> None:
        self.text, self.template = self.text + text, self.template + text


@dataclass
class Command:
    """What stands between two separators."""

    before: str = ""  # the separator, such as && or |
    after: str = ""
    keywords: list[str] = field(default_factory=list)  # such as `if` or `do`
    assignments: list[Word] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)
    redirections: list[tuple[str, Word]] = field(default_factory=list)
    subshells: list[list["Command"]] = field(default_factory=list)  # in brackets or backquotes
    source: str = ""


@dataclass
class Script:
    commands: list[Command] = field(default_factory=list)
    plain: bool = True  # nothing but commands with known words, in chains and pipes
    doubt: str = ""  # why it may run more than `commands`


def parse(text: str) -> Script:
    """If part of the text is unreadable, what came before it is kept."""
    script = Script()
    try:
        if re.search(r"[\0-\x08\x0b-\x1f\x7f]", text):
            script.doubt = "the command holds a control character"
        _Parser(text.replace(GAP, "?"), script, 0).commands(script.commands)
    except Unsure as doubt:
        script.doubt = str(doubt)
    return script


def _unreadable(what: str) -> Unsure:
    return Unsure(f"the command has {what}")


@dataclass
class _Document:
    """A here-document whose body starts on the next line."""

    command: Command
    end: str
    indented: bool
    expands: bool


class _Parser:
    def __init__(self, text: str, script: Script, depth: int) -> None:
        self.text, self.script, self.depth, self.at = text, script, depth, 0
        self.command = Command()  # the one being read

    def take(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self.text, self.at)
        self.at = match.end() if match else self.at
        return match[0] if match else ""

    def sees(self, *starts: str) -> bool:
        return self.text.startswith(starts, self.at)

    def commands(self, found: list[Command], bracketed: bool = False) -> None:
        if self.depth > _DEEPEST:
            raise _unreadable("too many levels")
        documents: list[_Document] = []
        before, start = "", 0
        in_command = needs_command = no_more_words = False
        while True:
            self.take(_BLANK)
            if self.at == len(self.text) or self.sees(")"):
                if needs_command or documents or bracketed != self.sees(")"):
                    raise _unreadable("an unfinished part")
                self.at += bracketed
                return
            if self.sees("#"):
                self.script.plain = False
                self.take(re.compile(r"[^\n]*"))
                continue
            redirects = _REDIRECT.match(self.text, self.at)  # &> is no separator
            if not redirects and (separator := self.take(_SEPARATOR)):
                if in_command:
                    before = found[-1].after = separator
                elif separator != "\n":
                    raise _unreadable("an operator with no command before it")
                while documents and separator == "\n":
                    self.document(documents.pop(0))
                self.script.plain &= separator != "&"
                needs_command = needs_command or separator[0] == "|" or separator == "&&"
                in_command = no_more_words = False
                continue
            if not in_command:
                found.append(Command(before))
                start = self.at
            self.command = found[-1]
            if operator := self.take(_REDIRECT):
                no_more_words |= operator.startswith("&")
                self.redirect(operator, documents)
            elif no_more_words:
                raise _unreadable("words after &> or a bracket, which shells read differently")
            elif self.sees("("):
                if [w.source for w in self.command.words] not in ([], ["time"]) or self.sees("(("):
                    raise _unreadable("a function, an array or arithmetic")
                self.nested(1)
                no_more_words = True
            else:
                self.add_word()
            found[-1].source = self.text[start : self.at]
            in_command, needs_command = True, False

    def add_word(self) -> None:
        command, word = self.command, self.word()
        source = word.source.replace("\\\n", "")
        if self.sees("<", ">") and re.fullmatch(r"\d+|\{\w+\}", source):
            raise _unreadable("a redirection that shells read differently")
        if command.words:
            command.words.append(word)
        elif source in _UNSUPPORTED or re.match(r"\w+\[", source):
            raise _unreadable("a case, a function or an array")
        elif source in _KEYWORDS:
            self.script.plain = False
            command.keywords.append(source)
        elif _ASSIGNMENT.match(source):
            self.script.plain = False
            command.assignments.append(word)
        else:
            command.words.append(word)

    def nested(self, opening: int) -> None:
        self.script.plain, outer = False, self.command
        self.at, self.depth = self.at + opening, self.depth + 1
        outer.subshells.append([])
        self.commands(outer.subshells[-1], bracketed=True)
        self.command, self.depth = outer, self.depth - 1

    def redirect(self, operator: str, documents: list[_Document]) -> None:
        self.take(_BLANK)
        target, operator = self.word(), operator.lstrip("0123456789")
        source = target.source
        if not source or source.startswith("#"):
            raise _unreadable("a redirection to nowhere")
        if operator in ("<<", "<<-"):
            if not target.known or "\n" in source:
                raise _unreadable("a here-document with an unusual end")
            expands = source == target.text
            documents.append(_Document(self.command, target.text, operator == "<<-", expands))
            self.script.plain = False
        elif not (operator.endswith("&") and re.fullmatch(r"\d|-", source)):
            self.script.plain &= source == "/dev/null"
            self.command.redirections.append((operator, target))

    def document(self, document: _Document) -> None:
        end, tabs = re.escape(document.end), r"\t*" if document.indented else ""
        last = re.compile(rf"^{tabs}{end}$\n?", re.MULTILINE).search(self.text, self.at)
        if last is None:
            raise _unreadable("an unfinished here-document")
        body, self.at = self.text[self.at : last.start()], last.end()
        # Inside brackets, bash also ends one at a line such as `EOF)`.
        if (document.expands and "\\\n" in body) or re.search(rf"(?m)^\t*{end}.*\)", body):
            raise _unreadable("a here-document with an unusual end")
        content = Word(body, template=body)
        if document.expands:
            inner, content = _Parser(body, self.script, self.depth + 1), Word()
            inner.command = document.command
            inner.quoted(content, closing="")
        document.command.redirections.append(("<<", content))

    def word(self) -> Word:
        word, bare, start = Word(), "", self.at
        while self.at < len(self.text):
            char = self.text[self.at]
            if run := self.take(_ORDINARY):
                word.add(run)
                bare += run
            elif self.sees("<(", ">("):
                self.nested(2)
                word.known, word.template = False, f"{word.template}{GAP}({GAP}"
            elif char in " \t\n;&|<>()":
                break
            elif char == "'":
                end = self.text.find("'", self.at + 1)
                if end < 0:
                    raise _unreadable("an unclosed quote")
                word.add(self.text[self.at + 1 : end])
                self.at = end + 1
            elif char == '"':
                self.at += 1
                self.quoted(word, closing='"')
            elif char == "\\":
                if self.at + 1 == len(self.text):
                    raise _unreadable("an unfinished part")
                word.add(self.text[self.at + 1].strip("\n"))
                self.at += 2
            elif escaped := self.take(_ESCAPED_TEXT):
                word.add(escaped[2:-1].replace("\\n", "\n").replace("\\t", "\t"))
                self.script.plain = False  # sh and bash read it differently
            elif self.sees("$'", '$"'):
                raise _unreadable("a $'...' string")
            elif self.expansion(word):
                word.splits = True
            else:
                word.add(char)
                bare, self.at = bare + char, self.at + 1
        word.source, opened = self.text[start : self.at], bare.partition("{")[2]
        if "}" in opened and ("," in opened or ".." in opened):
            word.braces, word.known, word.splits = bare == word.source, False, True
            word.template = GAP * 2
        word.glob = "*" in bare or "?" in bare or "]" in bare.partition("[")[2]
        self.script.plain &= word.known
        return word

    def quoted(self, word: Word, closing: str) -> None:
        while (char := self.text[self.at : self.at + 1]) != closing:
            if not char:
                raise _unreadable("an unclosed quote")
            if run := self.take(_ORDINARY_IN_QUOTES):
                word.add(run)
            elif self.sees("\\$", "\\`", '\\"', "\\\\", "\\\n"):
                word.add(self.text[self.at + 1].strip("\n"))
                self.at += 2
            elif not self.expansion(word):
                word.add(char)
                self.at += 1
        self.at += 1

    def expansion(self, word: Word) -> bool:
        """Step over a variable or a substitution, if one starts here."""
        name = ""
        if self.take(_SUM):
            name = "?"  # a number, as $? is
        elif self.sees("$((", "$[", "$\\\n"):
            raise _unreadable("arithmetic, or a $ at the end of a line")
        elif self.sees("$("):
            name = "PWD" if self.sees("$(pwd)") else "?" if self.sees("$(nproc)") else ""
            self.nested(2)
        elif self.sees("`"):
            if not (inner := self.take(_BACKQUOTED)):
                raise _unreadable("an unclosed or escaped backquote")
            self.command.subshells.append([])
            _Parser(inner[1:-1], self.script, self.depth + 1).commands(self.command.subshells[-1])
        elif variable := self.take(_VARIABLE):
            name = variable[1:].strip("{}")
        elif trimmed := self.take(_TRIMMED):
            name = trimmed[1:]  # with its braces, so that it is not taken for the whole value
        elif self.sees("${", "$=", "$~", "$^"):
            raise _unreadable("an expansion that is more than a variable's name")
        else:
            return False
        word.known, word.template = False, f"{word.template}{GAP}{name}{GAP}"
        word.splits |= "@" in name
        return True
