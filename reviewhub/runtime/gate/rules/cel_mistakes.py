"""Finds the habits of other languages in a condition, all at once, and writes it as CEL."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches

from reviewhub.runtime.gate.rules.cel_evaluator import LOOPS, TYPES
from reviewhub.runtime.gate.rules.cel_syntax import BadSyntax, parse
from reviewhub.runtime.gate.rules.writing import literal

_CURLY = "\u2018\u2019\u201a\u201c\u201d\u201e\xab\xbb"
_TOKEN = re.compile(
    r"""(?<![\w:/])//[^\n]*|\s+|[bB]?[rR](?:'{3}.*?'{3}|"{3}.*?"{3}|'[^'\n]*'|"[^"\n]*")"""
    r"""|"[A-Za-z]:\\[^"\n]*\\"(?=\s*(?:[]),]|$))"""  # a Windows folder that ends in a backslash
    r"""|[bB]?(?:'{3}.*?'{3}|"{3}.*?"{3}|'(?:\\.|[^\\'])*'|"(?:\\.|[^\\"])*")"""
    rf"""|`[^`]*`|[{_CURLY}][^{_CURLY}"]*[{_CURLY}"]"""
    r"|\w+(?:(?<=\d)\.\d\w*)?|[=!]==|<>|=[<>~]|[=!<>]=|&&|\|\||.",
    re.DOTALL,
)
_OPERATORS = {
    "=": "==",
    "===": "==",
    "!==": "!=",
    "<>": "!=",
    "=>": ">=",
    "=<": "<=",
    "&": "&&",
    "|": "||",
    "\u2260": "!=",
    "\u2265": ">=",
    "\u2264": "<=",
}
_BETWEEN_VALUES = {"and": "&&", "or": "||", "is": "==", "equals": "==", "in": "in"}
_CONSTANTS = {"true": "true", "false": "false", "null": "null", "none": "null", "nil": "null"}
_FUNCTIONS = {
    "len": "size",
    "length": "size",
    "lower": "lowerAscii",
    "upper": "upperAscii",
    "tolowercase": "lowerAscii",
    "touppercase": "upperAscii",
    "strip": "trim",
    "str": "string",
    "includes": "contains",
    "float": "double",
    "any": "exists",
    "some": "exists",
    "startswith": "startsWith",
    "endswith": "endsWith",
    "every": "all",
}
_METHODS = {"contains": "contains", "matches": "matches", "=~": "matches"} | {
    name: _FUNCTIONS[name] for name in ("startswith", "endswith")
}
_TAKE_TEXT = re.compile(r"(?i)contains|matches|startswith|endswith|includes")
_HELPER = re.compile(r"(path|shell)_\w+")
_JOINS = ("&&", "||", "&", "|", "and", "or", "?")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in")
_MOST_GUESSES = 40


@dataclass
class Correction:
    mistakes: list[str] = field(default_factory=list)  # each says what to write instead
    condition: str = ""  # empty if it is still not valid with all of them put right


def correct(source: str, variables: Collection[str]) -> Correction:
    if quote := next((t for t in _TOKEN.findall(source) if t in f"\"'{_CURLY}"), ""):
        missing = f"A quote ({quote}) is missing: each text needs one at both ends."
        guesses = [_Corrector(each, variables).run() for each in _with_a_quote_added(source)]
        found = (
            min(
                (each for each in guesses if each.condition),
                key=lambda each: (
                    _swallowed(each.condition),
                    sum("quotes" in m for m in each.mistakes),
                ),
                default=None,
            )
            or _Corrector(source, variables).run()
        )
        return Correction([missing, *found.mistakes], found.condition)
    return _Corrector(source, variables).run()


def _swallowed(condition: str) -> int:
    """How many operators are inside its texts, as they are when a quote is in the wrong place."""
    texts = [token for token in _TOKEN.findall(condition) if token[-1] in "\"'"]
    return len(re.findall(r"&&|\|\||[=<>()\[\],]| and | or |[^ ]['\"].", "\n".join(texts)))


def _with_a_quote_added(source: str) -> Iterator[str]:
    """The quote that is left over need not be the one that lacks a partner, so each is tried."""
    for found in list(re.finditer(f"[\"'{_CURLY}]", source))[:_MOST_GUESSES]:
        before, after = source[: found.start()], source[found.end() :]
        quote = found[0] if found[0] in "\"'" else '"'
        if re.search(r"(^|[=<>(\[,~]|\bin|\bis)\s*r?$", before):
            ends = re.finditer(rf"(?i)[\"'{_CURLY}]|\s*(?:&&|\|\||[]),]|$)|\s+(?:and|or)\s", after)
            for end in list(ends)[:2]:
                mismatched = end[0] in f"\"'{_CURLY}"
                rest = after[end.end() if mismatched else end.start() :]
                yield f"{before}{quote}{after[: end.start()]}{quote}{rest}"
        elif start := re.search(r"[^\s=<>(\[,][^=<>(\[,]*$", before[-200:]):
            yield f"{before.removesuffix(start[0])}{quote}{start[0]}{quote}{after}"


class _Corrector:
    """Rewrites the tokens in place. A token that is merged into another is left empty."""

    def __init__(self, source: str, variables: Collection[str]) -> None:
        self.tokens: list[str] = _TOKEN.findall(source)
        self.mistakes: dict[str, None] = {}
        loops = re.findall(rf"\.\s*(?:{'|'.join(LOOPS)}|any|some|every)\s*\(\s*(\w+)\s*,", source)
        self.names = {*variables, *loops, *TYPES, "true", "false", "null"}
        self.variables = variables

    def run(self) -> Correction:
        for step in (self._spelling, self._bare_word, self._list, self._method, self._not):
            for at in filter(self._is_code, range(len(self.tokens))):
                step(at)
        for at, token in enumerate(self.tokens):
            if token.isspace() and token.strip(" \t\r\n\f"):
                self._note("Write a plain space for each no-break or other special space.")
                self.tokens[at] = " "
        condition = "".join(self.tokens)
        try:
            parse(condition)
        except BadSyntax:
            condition = ""
        return Correction(list(self.mistakes), condition)

    def _spelling(self, at: int) -> None:
        token, before, after = self.tokens[at], self._beside(at, -1), self._beside(at, 1)
        word = token.lower()
        if token in _OPERATORS:
            self._replace(at, _OPERATORS[token])
        elif len(token) > 1 and token[0] in f"`{_CURLY}":
            self._note("Use straight quotes.")
            self.tokens[at] = literal(token[1:-1])
        elif len(token) > 1 and token[0] in "\"'" and "\\" in token:
            self._backslashes(at)
        elif word in _FUNCTIONS and after == "(":
            self._replace(at, _FUNCTIONS[word])
        elif before == ".":
            return
        elif word in _CONSTANTS and token not in self.names:
            self._replace(at, _CONSTANTS[word])
        elif (word, after.lower()) == ("is", "not"):
            self._note("Write != for `is not`.")
            self._merge(at, self._step(at, 1), "!=")
        elif word in _BETWEEN_VALUES and self._follows_a_value(at):
            self._replace(at, _BETWEEN_VALUES[word])

    def _backslashes(self, at: int) -> None:
        token = self.tokens[at]
        try:
            parse(token)
        except BadSyntax:
            if self._enclosing(at)[1].startswith("path_") or token.endswith('\\"'):
                self._note(f"Write the path {token} with forward slashes.")
                self.tokens[at] = re.sub(r"(?<!^.)\\+|\\", "/", token)
            else:
                self._note(f"To keep the backslashes in {token}, put an r before it.")
                self.tokens[at] = f"r{token}"

    def _bare_word(self, at: int) -> None:
        token, before, after = self.tokens[at], self._beside(at, -1), self._beside(at, 1)
        unknown = token.isidentifier() and token not in self.names and after != "("
        unknown &= token.lower() not in ("not", "in")
        if self._expects_text(at) and token.lower() != "arg":
            end = self._end_of_value(at)
            text = "".join(self.tokens[at : end + 1])
            plain = re.search(r"[^\W\d]", text) and not re.search(r"[\"'()\[\]]", text)
            if plain and (unknown or token in (".", "/", "~", "*")):
                self._note(f"Put {text} in quotes, since it is a text.")
                self._merge(at, end, literal(text))
        elif unknown and before != "." and not self._follows_a_value(at):
            close = get_close_matches(token.lower(), [*self.variables], n=1, cutoff=0.8)
            self.tokens[at] = close[0] if close else f"args.{token}"
            self._note(f"There is no variable {token!r}: write {self.tokens[at]}.")

    def _follows_a_value(self, at: int) -> bool:
        before = self._beside(at, -1)
        return before.lower() not in ("not", "in") and bool(re.search(r"[\w)\]}\"']$", before))

    def _expects_text(self, at: int) -> bool:
        before = self._beside(at, -1)
        if before in ("==", "!="):
            return True
        if before.lower() in _METHODS:
            return self._follows_a_value(self._step(at, -1))
        if before not in ("(", "[", ","):
            return False
        bracket, owner = self._enclosing(at)
        if bracket == "[" or owner == "in":
            return owner in ("in", ",", "args")
        return bool((_HELPER if before == "," else _TAKE_TEXT).fullmatch(owner))

    def _list(self, at: int) -> None:
        if self.tokens[at] == "(" and self._beside(at, -1) == "in":
            end = self._end_of_value(at + 1)
            if self._beside(end, 1) == ",":
                while self._beside(end, 1) == ",":
                    end = self._end_of_value(self._step(end, 1) + 1)
                if self._beside(end, 1) == ")":
                    self._note("Put a list in square brackets.")
                    self.tokens[at], self.tokens[self._step(end, 1)] = "[", "]"

    def _method(self, at: int) -> None:
        name, start = _METHODS.get(self.tokens[at].lower()), self._step(at, 1)
        if name and self._beside(at, -1) != "." and self._beside(at, 1)[-1:] in ('"', "'"):
            self._note(f"Write x.{name}(y) for `x {self.tokens[at]} y`.")
            self._merge(self._step(at, -1) + 1, start, f".{name}({self.tokens[start]})")

    def _not(self, at: int) -> None:
        """`!` binds more tightly than `not`, so a comparison after it needs brackets."""
        if self.tokens[at].lower() != "not" or self._beside(at, -1) == ".":
            return
        start, end = self._step(at, 1), self._end_of_value(at + 1)
        if self._beside(at, 1) == "in":
            self._note("Write !(x in y) for `x not in y`.")
            self._merge(at, start, "in")
            first = self._start_of_value(at)
            self._merge(first, end, f"!({''.join(self.tokens[first : end + 1])})")
        elif start <= end:
            self._note(f"Write ! for `{self.tokens[at]}`.")
            compares = any(
                self.tokens[index] in _COMPARISONS and not self._enclosing(index, start)[0]
                for index in range(start, end)
            )
            self._merge(at, start - 1, "!(" if compares else "!")
            self.tokens[end] += ")" if compares else ""

    def _end_of_value(self, at: int) -> int:
        """The last token before the next `&&`, `||`, comma or unmatched closing bracket."""
        return self._reach(at, 1, ("(", "[", "{"), (")", "]", "}"))

    def _start_of_value(self, at: int) -> int:
        return self._reach(at, -1, (")", "]", "}"), ("(", "[", "{"))

    def _reach(self, at: int, way: int, opens: tuple[str, ...], closes: tuple[str, ...]) -> int:
        last, depth = at - way, 0
        while 0 <= at < len(self.tokens):
            token = self.tokens[at]
            depth += (token in opens) - (token in closes)
            if depth < 0 or (depth == 0 and token.lower() in (*_JOINS, ",")):
                break
            last, at = at if self._is_code(at) else last, at + way
        return last

    def _enclosing(self, at: int, first: int = 0) -> tuple[str, str]:
        """The bracket that the token is in, and the token before that bracket."""
        depth = 0
        for index in range(at - 1, first - 1, -1):
            token = self.tokens[index]
            depth += (token in (")", "]", "}")) - (token in ("(", "[", "{"))
            if depth < 0:
                return token, self._beside(index, -1)
        return "", ""

    def _is_code(self, at: int) -> bool:
        return bool(self.tokens[at].strip()) and not self.tokens[at].startswith("//")

    def _step(self, at: int, way: int) -> int:
        at += way
        while 0 <= at < len(self.tokens) and not self._is_code(at):
            at += way
        return at

    def _beside(self, at: int, way: int) -> str:
        at = self._step(at, way)
        return self.tokens[at] if 0 <= at < len(self.tokens) else ""

    def _replace(self, at: int, right: str) -> None:
        if right != self.tokens[at]:
            self._note(f"Write {right} for `{self.tokens[at]}`.")
            self.tokens[at] = right

    def _merge(self, first: int, last: int, text: str) -> None:
        self.tokens[first : last + 1] = [text, *[""] * (last - first)]

    def _note(self, mistake: str) -> None:
        self.mistakes[mistake] = None
