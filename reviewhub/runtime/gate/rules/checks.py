"""What a rule must pass before it is saved. A typo in a deny rule would otherwise deny nothing."""

import re
from collections.abc import Iterable
from contextlib import suppress

from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.gate.cards import RISKS
from reviewhub.runtime.gate.rules import conditions
from reviewhub.runtime.gate.rules.conditions import HELPERS, TEXT_FUNCTIONS, VARIABLES, Facts
from reviewhub.runtime.gate.rules.inventory import Inventory
from reviewhub.runtime.gate.rules.paths import Place
from reviewhub.runtime.gate.rules.spec import (
    EFFECTS,
    ROLES,
    BadRule,
    Spec,
    Unsure,
    names_in,
    selects,
)

LENGTHS = {"name": 100, "agent": 500, "tool": 500, "condition": 2000, "message": 500}
MOST_APPROVALS = 10
_LONGEST_DEADLINE = 366 * 86400

_TYPES = ("int", "uint", "double", "string", "bytes", "bool", "list", "map", "null_type", "type")
_FUNCTIONS = (
    *HELPERS,
    *TEXT_FUNCTIONS,
    *("size", "contains", "startsWith", "endsWith", "matches", "timestamp", "duration"),
    *("int", "uint", "double", "string", "bytes", "type", "dyn"),
)
_STRING = r"""(?:\b[rR](?:"[^"]*"|'[^']*')|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_TEXT_OR_COMMENT = re.compile(rf"(?s)\"\"\".*?\"\"\"|'''.*?'''|{_STRING}|//[^\n]*")
_LOOP = r"\.\s*(?:all|exists|exists_one|existsOne|map|filter)\s*\(\s*(\w+)"
_OUTSIDE = "If the hub cannot see it, as with an outside agent, set `outside`."


class Outline:
    """A condition with each string replaced by its number, as in `args.path == §0`."""

    def __init__(self, source: str) -> None:
        self.strings: list[str] = []
        self.code = _TEXT_OR_COMMENT.sub(self._number, source)

    def _number(self, match: re.Match[str]) -> str:
        if match[0].startswith("//"):
            return " "
        self.strings.append(match[0])
        return f"§{len(self.strings) - 1}"

    def texts(self, pattern: str) -> list[str]:
        """The strings within whatever the pattern's group matches."""
        numbers = re.findall(r"§(\d+)", " ".join(re.findall(pattern, self.code)))
        return [conditions.compiled(self.strings[int(n)])[0].execute() for n in numbers]

    def compared_with(self, variable: str) -> list[str]:
        name = rf"(?<![\w.]){variable}\b"
        after = self.texts(rf"{name}\s*(?:[=!]=|in\b)\s*(§\d+(?!\d|\s*[+.])|\[[§\d,\s]*\])")
        return after + self.texts(rf"(§\d+)\s*[=!]=\s*{name}(?!\s*[+.])")

    @property
    def arguments(self) -> list[str]:
        named = re.findall(r"(?<![\w.])args\s*\.\s*(\w+)\b(?!\s*\()", self.code)
        indexed = self.texts(r"(?<![\w.])args\s*\[\s*(§\d+)\s*\]")
        return named + indexed + self.texts(r"(§\d+)\s+in\s+args\b(?!\s*[.\[])")

    @property
    def reads_any_argument(self) -> bool:
        return len(re.findall(r"(?<![\w.])args\b", self.code)) > len(self.arguments)


def check(spec: Spec, inventory: Inventory) -> None:
    """Raise BadRule for the first mistake."""
    _check_fields(spec)
    _check_terms(spec)
    if spec.condition:
        _check_condition(spec.condition)
    # A rule can always be switched off, also after its agent has gone.
    if spec.enabled and not spec.outside:
        _check_names(spec, inventory)


def _check_fields(spec: Spec) -> None:
    for field, most in LENGTHS.items():
        text = getattr(spec, field)
        if len(text) > most:
            raise BadRule(field, f"It may have {most:,} characters, and has {len(text):,}.")
        # In a name to be matched, an invisible character would make the rule miss.
        hidden = "" if field in ("name", "message") else "\u200b-\u200f\ufeff"
        hidden += "" if field == "condition" else "\n\t"
        if odd := re.search(f"[\0-\x08\x0b-\x1f\ud800-\udfff{hidden}]", text):
            raise BadRule(field, f"It holds the hidden character U+{ord(odd[0]):04X}.")
    if not spec.name:
        raise BadRule("name", "A rule needs a name.")
    if spec.effect not in EFFECTS:
        raise BadRule("effect", f"It must be allow, ask or deny, not {spec.effect[:40]!r}.")
    for field in ("agent", "tool"):
        if getattr(spec, field) and not names_in(getattr(spec, field)):
            raise BadRule(field, "It names nothing. Leave it out to cover all.")
    if spec.effect == "allow" and not (spec.agent or spec.tool or spec.condition):
        raise BadRule("tool", "This would allow every call. If you mean that, write *.")


def _check_terms(spec: Spec) -> None:
    if not 1 <= spec.approvals <= MOST_APPROVALS:
        raise BadRule("approvals", f"It must be from 1 to {MOST_APPROVALS}, not {spec.approvals}.")
    if spec.role not in ROLES:
        raise BadRule("role", f"It must be reviewer, lead or admin, not {spec.role[:40]!r}.")
    if spec.deadline is not None and not 0 < spec.deadline <= _LONGEST_DEADLINE:
        raise BadRule("deadline", "It must be from one second to 366 days.")
    for field in ("approvals", "role", "needs_reason", "deadline"):
        if spec.effect != "ask" and field in spec.as_written():
            raise BadRule(
                field, f"Only a rule that asks can set this, and this is a {spec.effect}."
            )


def _check_condition(source: str) -> None:
    try:
        program, functions = conditions.compiled(source)
    except ValueError as error:
        raise BadRule("condition", _syntax_error(str(error), source)) from None
    outline = Outline(source)
    called = [name for name in sorted(functions) if name.isidentifier() and name[0] != "_"]
    _require("condition", "function", called, _FUNCTIONS)
    bound = {*_TYPES, *re.findall(_LOOP, outline.code)}
    for name in program.variables():
        if name not in (*VARIABLES, *bound):
            known = f"{suggest(name, VARIABLES)} An argument is written args.{name}."
            raise BadRule("condition", f"There is no variable {name!r}. {known}")
    _require("condition", "risk", outline.compared_with("risk"), RISKS)
    for call in re.finditer(rf"(\.\s*)?\b({'|'.join(HELPERS)})\s*\(", outline.code):
        if _count_arguments(outline.code[call.end() :]) + bool(call[1]) != 2:
            raise BadRule("condition", f"{call[2]} takes a value, and one text or a list of them.")
    for pattern in outline.texts(r"\.\s*matches\s*\(\s*(§\d+)\s*\)"):
        try:
            conditions.compiled("''.matches(pattern)")[0].execute({"pattern": pattern})
        except RuntimeError:
            raise BadRule("condition", f"{pattern!r} is not a regular expression.") from None
    with suppress(Unsure):
        result = conditions.evaluate(source, Facts({}, "", "", "", "low", False, Place()))
        if not isinstance(result, bool):
            raise BadRule("condition", "It must come out as true or false.")


def _syntax_error(error: str, source: str) -> str:
    where = re.search(r"<input>:(\d+):(\d+): (?:Syntax error: )?(.*)", error)
    if where is None:
        return "It is not valid CEL."
    what = where[3].partition(" expecting")[0].replace("'<EOF>'", "at the end")[:120]
    hint = " Use straight quotes." if re.search("[\u2018\u2019\u201c\u201d]", source) else ""
    return f"It is not valid CEL at its line {where[1]}, column {where[2]}: {what}.{hint}"


def _count_arguments(code: str) -> int:
    depth, count = 0, 1
    for char in code:
        depth += (char in "([{") - (char in ")]}")
        if depth < 0:
            break
        count += char == "," and depth == 0
    return count


def _check_names(spec: Spec, inventory: Inventory) -> None:
    outline = Outline(spec.condition)
    advice = "".join(f" A file did not load: {each}" for each in inventory.problems[:3])
    advice = f" {_OUTSIDE}{advice}"
    _require("agent", "agent", names_in(spec.agent), inventory.agents, advice)
    _require("condition", "agent", outline.compared_with("agent"), inventory.agents, advice)
    tools = [t for name, ts in inventory.agents.items() if selects(spec.agent, name) for t in ts]
    names = sorted({tool.name for tool in tools})
    _require("tool", "tool", names_in(spec.tool), names, advice)
    _require("condition", "tool", outline.compared_with("tool"), names, advice)
    taken = [tool.arguments for tool in tools if selects(spec.tool, tool.name)]
    if None not in taken:
        known = sorted({name for each in taken for name in each or ()})
        _require("condition", "argument", outline.arguments, known, advice)


def _require(
    field: str, what: str, names: Iterable[str], known: Iterable[str], advice: str = ""
) -> None:
    for name in names:
        wild = field != "condition" and (name == "*" or any(selects(name, k) for k in known))
        if name not in known and not wild:
            raise BadRule(field, f"There is no {what} {name!r}. {suggest(name, known)}{advice}")
