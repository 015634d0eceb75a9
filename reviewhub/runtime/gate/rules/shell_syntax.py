"""Splits a command line as sh and bash do, and says so wherever it cannot be sure.

It is not a full grammar, on purpose. Existing parsers guess at what they cannot read, and a wrong
guess could allow a command: tree-sitter-bash reads `ls`, a newline and `\\rm x` as one harmless
command.
"""

import re
from dataclasses import dataclass, field

from reviewhub.runtime.gate.rules.spec import Unsure

_BLANK = re.compile(r"(?:[ \t]|\\\n)*")
_REDIRECT = re.compile(r"(?:\d?(?:<<<|<<-?|<>|<&|>&|>>|>\||<|>)|&>>?)(?!\()")
_SEPARATOR = re.compile(r"&&|\|\||\|&|[;&|\n]")
_VARIABLE = re.compile(r"\$(?:[A-Za-z_]\w*|[\d@*#?$!-]|\{\w+\})", re.ASCII)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=", re.ASCII)
_BACKQUOTED = re.compile(r"`([^`\\]*)`")
_KEYWORDS = {"if", "then", "elif", "else", "fi", "while", "until", "do", "done", "{", "}", "!"}
_UNSUPPORTED = {"case", "function", "coproc"}
_DEEPEST = 20


@dataclass
class Word:
    text: str = ""  # without its quotes
    known: bool = True  # False if part of it is worked out as the command runs
    glob: bool = False

    @property
    def literal(self) -> bool:
        return self.known and not self.glob


@dataclass
class Script:
    commands: list[list[Word]] = field(default_factory=list)
    values: list[Word] = field(default_factory=list)  # of redirections and assignments
    plain: bool = True  # nothing but commands with known words, in chains and pipes
    doubt: str = ""  # why it may run more than `commands`


def parse(text: str, script: Script, depth: int = 0) -> None:
    """Add what `text` runs to `script`. If part is unreadable, what came before is kept."""
    try:
        if re.search(r"[\0-\x08\x0b-\x1f\x7f]", text):
            script.doubt = "the command holds a control character"
        _Parser(text, script, depth).commands()
    except Unsure as doubt:
        script.doubt = str(doubt)


def _unreadable(what: str) -> Unsure:
    return Unsure(f"the command has {what}")


class _Parser:
    def __init__(self, text: str, script: Script, depth: int) -> None:
        self.text, self.script, self.depth, self.at = text, script, depth, 0

    def take(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self.text, self.at)
        self.at = match.end() if match else self.at
        return match[0] if match else ""

    def sees(self, *starts: str) -> bool:
        return self.text.startswith(starts, self.at)

    def commands(self, bracketed: bool = False) -> None:
        if self.depth > _DEEPEST:
            raise _unreadable("too many levels")
        words: list[Word] = []
        documents: list[tuple[str, bool, bool]] = []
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
            if operator := self.take(_REDIRECT):
                no_more_words |= operator.startswith("&")
                self.redirect(operator, documents)
            elif separator := self.take(_SEPARATOR):
                if separator == "\n":
                    while documents:
                        self.document(*documents.pop(0))
                elif not in_command:
                    raise _unreadable("an operator with no command before it")
                self.script.plain &= separator != "&"
                needs_command = needs_command or separator[0] == "|" or separator == "&&"
                words, in_command, no_more_words = [], False, False
                continue
            elif no_more_words:
                raise _unreadable("words after &> or a bracket, which shells read differently")
            elif self.sees("("):
                if words or self.sees("(("):
                    raise _unreadable("a function, an array or arithmetic")
                self.nested(1)
                no_more_words = True
            else:
                self.add_word(words)
            in_command, needs_command = True, False

    def add_word(self, words: list[Word]) -> None:
        start = self.at
        word = self.word()
        source = self.text[start : self.at].replace("\\\n", "")
        if self.sees("<", ">") and re.fullmatch(r"\d+|\{\w+\}", source):
            raise _unreadable("a redirection that shells read differently")
        if words:
            words.append(word)
        elif source in _UNSUPPORTED or re.match(r"\w+\[", source):
            raise _unreadable("a case, a function or an array")
        elif source in _KEYWORDS:
            self.script.plain = False
        elif _ASSIGNMENT.match(source):
            self.script.plain = False
            self.script.values.append(word)
        else:
            words.append(word)
            self.script.commands.append(words)

    def nested(self, opening: int) -> None:
        self.script.plain = False
        self.at, self.depth = self.at + opening, self.depth + 1
        self.commands(bracketed=True)
        self.depth -= 1

    def redirect(self, operator: str, documents: list[tuple[str, bool, bool]]) -> None:
        self.take(_BLANK)
        start = self.at
        target = self.word()
        source = self.text[start : self.at]
        if not source or source.startswith("#"):
            raise _unreadable("a redirection to nowhere")
        if operator.lstrip("0123456789") in ("<<", "<<-"):
            if not target.known or "\n" in source:
                raise _unreadable("a here-document with an unusual end")
            documents.append((target.text, operator.endswith("-"), source == target.text))
            self.script.plain = False
        elif not (operator.endswith("&") and re.fullmatch(r"\d|-", source)):
            self.script.plain &= source == "/dev/null"
            self.script.values.append(target)

    def document(self, end: str, indented: bool, expands: bool) -> None:
        tabs = r"\t*" if indented else ""
        last = re.compile(rf"^{tabs}{re.escape(end)}$\n?", re.MULTILINE).search(self.text, self.at)
        if last is None:
            raise _unreadable("an unfinished here-document")
        body, self.at = self.text[self.at : last.start()], last.end()
        # Inside brackets, bash also ends one at a line such as `EOF)`.
        if (expands and "\\\n" in body) or re.search(rf"(?m)^\t*{re.escape(end)}.*\)", body):
            raise _unreadable("a here-document with an unusual end")
        if expands:
            _Parser(body, self.script, self.depth + 1).quoted(Word(), closing="")

    def word(self) -> Word:
        word, bare = Word(), ""
        while self.at < len(self.text):
            char = self.text[self.at]
            if self.sees("<(", ">("):
                word.known = False
                self.nested(2)
            elif char in " \t\n;&|<>()":
                break
            elif char == "'":
                end = self.text.find("'", self.at + 1)
                if end < 0:
                    raise _unreadable("an unclosed quote")
                word.text, self.at = word.text + self.text[self.at + 1 : end], end + 1
            elif char == '"':
                self.at += 1
                self.quoted(word, closing='"')
            elif char == "\\":
                if self.at + 1 == len(self.text):
                    raise _unreadable("an unfinished part")
                word.text += self.text[self.at + 1].strip("\n")
                self.at += 2
            elif self.sees("$'", '$"'):
                raise _unreadable("a $'...' string")
            elif not self.expansion(word):
                word.text, bare, self.at = word.text + char, bare + char, self.at + 1
        opened = bare.partition("{")[2]
        word.known &= not ("}" in opened and ("," in opened or ".." in opened))
        word.glob = "*" in bare or "?" in bare or "]" in bare.partition("[")[2]
        self.script.plain &= word.known
        return word

    def quoted(self, word: Word, closing: str) -> None:
        while (char := self.text[self.at : self.at + 1]) != closing:
            if not char:
                raise _unreadable("an unclosed quote")
            if self.sees("\\$", "\\`", '\\"', "\\\\", "\\\n"):
                word.text += self.text[self.at + 1].strip("\n")
                self.at += 2
            elif not self.expansion(word):
                word.text, self.at = word.text + char, self.at + 1
        self.at += 1

    def expansion(self, word: Word) -> bool:
        """Step over a variable or a substitution, if one starts here."""
        if self.sees("$((", "$[", "$\\\n"):
            raise _unreadable("arithmetic, or a $ at the end of a line")
        if self.sees("$("):
            self.nested(2)
        elif self.sees("`"):
            if not (inner := self.take(_BACKQUOTED)):
                raise _unreadable("an unclosed or escaped backquote")
            _Parser(inner[1:-1], self.script, self.depth + 1).commands()
        elif not self.take(_VARIABLE):
            if self.sees("${", "$=", "$~", "$^"):
                raise _unreadable("an expansion that is more than a variable's name")
            return False
        word.known = False
        return True
