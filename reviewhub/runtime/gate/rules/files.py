"""Rules as YAML. Every value is read as text first, so that `no` or `1:30` means what it says."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any

import yaml

from reviewhub.refusals import Invalid, TooLarge
from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.gate.rules.spec import DURATIONS, WHOLE_HUB, BadRule, Spec, read_duration

MOST_BYTES = 1_000_000
_MOST_EXPANDED = 4 * MOST_BYTES
_DEEPEST = 10
_FREE_TEXT = ("name", "message", "agent", "tool", "condition", "assign")
_KEYS = [each.name for each in fields(Spec)]
_COMMENT = re.compile(r"[ \t]+(#.{0,60})")
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_QUOTE = (
    "A value that starts with ! * @ or a quote, or holds ': ' or ' #', goes in quotes or after `|`."
)


@dataclass(frozen=True)
class Entry:
    """A rule, and its line numbers in the file."""

    spec: Spec
    line: int
    lines: dict[str, int]  # of each key
    whole_hub: bool = False  # it says so, which a rule that merely names no team does not
    comments: dict[str, str] = field(default_factory=dict)  # after each value not in quotes

    def locate(self, mistake: BadRule) -> str:
        problem = mistake.message
        if mistake.field in self.comments:
            problem = f"{mistake.field}: {_cut(self.comments[mistake.field])} {mistake.problem}"
        return self.at(mistake.field, problem)

    def at(self, key: str, remark: str) -> str:
        return _located(self.lines.get(key, self.line), self.spec.name, remark)

    @property
    def warnings(self) -> list[str]:
        """For each comment that looks like the rest of its value, as `#123` and `#ops` do."""
        return [
            self.at(key, f"{key}: {_cut(comment)}")
            for key, comment in self.comments.items()
            if re.match(r"#(?:[^\s#]| \d)", comment)
        ]


def dump(specs: Iterable[Spec]) -> str:
    """In a fixed order, and with nothing that differs between hubs, so that diffs stay small."""
    rules = [spec.as_written() for spec in sorted(specs, key=lambda s: (s.team, s.name))]
    return as_yaml({"rules": rules})


def export(specs: Iterable[Spec]) -> str:
    """For stored rules. The whole hub's say so, or an import could take them for a team's."""
    return dump(replace(spec, team=spec.team or WHOLE_HUB) for spec in specs)


def as_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=4000)


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def load(content: bytes) -> list[Entry]:
    """Raises Invalid, with a line for each rule that cannot be read."""
    entries, problems = [], []
    text = _tidy_text(content)
    for node in _rule_nodes(text):
        try:
            entries.append(_entry(node, text))
        except Invalid as refusal:
            problems.append(refusal.message)
    refuse_if_any(problems)
    return entries


def refuse_if_any(problems: list[str]) -> None:
    if problems:
        more = [f"And {len(problems) - 20} more."] if len(problems) > 20 else []
        raise Invalid("\n".join(problems[:20] + more))


def _tidy_text(content: bytes) -> str:
    """The file's text, without the stray line ends and trailing tabs that YAML would trip on."""
    if len(content) > MOST_BYTES:
        raise TooLarge(f"A file of rules may have {MOST_BYTES:,} bytes.")
    try:
        text = yaml.reader.Reader(content.removesuffix(b"\x1a")).prefix(len(content))
    except yaml.reader.ReaderError as error:
        if error.encoding == "unicode":
            problem = f"Character {error.position + 1}: YAML cannot hold U+{error.character:04X}"
        else:
            line = content.count(b"\n", 0, error.position) + 1
            problem = f"Line {line}: this is not {error.encoding.upper()}"
        raise Invalid(f"{problem}. Save the file as plain text in UTF-8.") from None
    text = re.sub(r"\r\r?\n?", "\n", text.strip("\ufeff\0"))  # the reader ends it with a NUL
    text = "\n".join(line.rstrip(" \t") for line in text.split("\n"))
    if text.lstrip().startswith("```"):
        raise Invalid("The file starts with a Markdown fence. Remove the lines of backquotes.")
    if odd := re.search(r"(?m)^[ -]*(?:\w+:)?\xa0", text):
        line = text.count("\n", 0, odd.start()) + 1
        raise Invalid(f"Line {line}: it has a no-break space, where YAML needs a plain one.")
    return text


def _rule_nodes(text: str) -> list[yaml.Node]:
    depth, has_aliases = 0, False
    try:
        for token in yaml.scan(text, yaml.BaseLoader):
            kind = type(token).__name__
            depth += kind.endswith("StartToken") - kind.endswith("EndToken")
            if depth > _DEEPEST:
                raise Invalid("The file is nested too deeply to be a list of rules.")
            # YAML would take the ! of `condition: ! x` for a tag, and drop it with no error.
            if isinstance(token, yaml.TagToken):
                raise Invalid(f"Line {token.start_mark.line + 1}: YAML reads ! as a tag. {_QUOTE}")
            has_aliases |= isinstance(token, yaml.AliasToken)
        if has_aliases:
            _check_expansion(text)
        documents = [d for d in yaml.compose_all(text, yaml.BaseLoader) if d.value != ""]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        where = f"Line {mark.line + 1}, column {mark.column + 1}" if mark else "The file"
        hint = "Use spaces, not tabs." if "'\\t'" in str(error.problem) else _QUOTE
        raise Invalid(f"{where}: this is not YAML: {error.problem}. {hint}") from None
    except (OverflowError, ValueError):
        raise Invalid("A text in double quotes has a \\U escape that is no character.") from None
    if not documents:
        raise Invalid("The file is empty. One with no rules says `rules: []`.")
    return [node for document in documents for node in _listed(document)]


def _check_expansion(text: str) -> None:
    """An alias repeats all that its anchor holds, so a few nested ones can stand for gigabytes."""
    size = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, yaml.BaseLoader):
        if isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 2
            size += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            size += 2
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = size - start
        if size > _MOST_EXPANDED:
            problem = f"its aliases stand for more than {_MOST_EXPANDED:,} characters"
            raise Invalid(f"The file is too large: {problem}. Repeat less with * and &.")


def _listed(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode) and node.value:
        for index, (key, _) in enumerate(node.value):
            if index or key.value != "rules":
                problem = f"the one key at the top is `rules`, and here is {_key(key)!r}"
                raise Invalid(f"Line {_line(key)}: {problem}.")
        node = node.value[0][1]
    if not isinstance(node, yaml.SequenceNode):
        raise Invalid(f"Line {_line(node)}: expected `rules:` and a list, each rule after a dash.")
    return list(node.value)


def _entry(node: yaml.Node, text: str) -> Entry:
    if not isinstance(node, yaml.MappingNode):
        raise Invalid(f"Line {_line(node)}: a rule has keys, such as name and effect.")
    values: dict[str, Any] = {}
    lines: dict[str, int] = {}
    comments: dict[str, str] = {}
    for key, value in node.value:
        name = _key(key)
        plain = isinstance(value, yaml.ScalarNode) and value.style is None
        if plain and name in _FREE_TEXT and (found := _COMMENT.match(text, value.end_mark.index)):
            comments[name] = found[1]
        try:
            if name not in _KEYS:
                raise BadRule(name, f"A rule has no such key. {suggest(name, _KEYS)}")
            if name in values:
                raise BadRule(name, f"It is also on line {lines[name]}. Is a dash missing?")
            values[name], lines[name] = _value(name, value), _line(key)
        except BadRule as mistake:
            problem = f"{mistake.message} {_cut(comments[name]) if name in comments else ''}"
            raise Invalid(_located(_line(key), values.get("name", ""), problem.strip())) from None
    if whole_hub := values.get("team") == WHOLE_HUB:
        del values["team"]
    return Entry(Spec(**values), _line(node), lines, whole_hub, comments)


def _key(node: yaml.Node) -> str:
    return node.value[:40] if isinstance(node, yaml.ScalarNode) else "?"


def _cut(comment: str) -> str:
    return f"YAML drops {comment!r} as a comment. To keep it, put the whole value in quotes."


def _value(key: str, node: yaml.Node) -> Any:
    if isinstance(node, yaml.SequenceNode) and key in ("agent", "tool", "assign"):
        if not node.value:
            meaning = "for the whole team" if key == "assign" else "to cover all"
            raise BadRule(key, f"The list is empty. Leave the key out {meaning}.")
        return ", ".join(_text(key, each) for each in node.value)
    text = _text(key, node)
    if key in ("needs_reason", "outside", "enabled"):
        if text.lower() not in _FLAGS:
            raise BadRule(key, f"It must be true or false, not {text[:40]!r}.")
        return _FLAGS[text.lower()]
    if key == "approvals":
        if not re.fullmatch(r"[0-9]{1,4}", text):
            raise BadRule(key, f"It must be a whole number, not {text[:40]!r}.")
        return int(text)
    if key in ("effect", "role", "priority", "risk"):
        return "" if (key, text.lower()) == ("role", "reviewer") else text.lower()
    if key in ("message", "assign"):
        return text.replace("\n", " ")
    return read_duration(text, key) if key in DURATIONS else text


def _text(key: str, node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise BadRule(key, "It takes one value. Put the value in quotes if it has brackets.")
    text: str = node.value.strip()
    # An empty condition is refused, because reading it as "always" would widen the rule.
    if not text or (node.style is None and text.lower() in ("~", "null")):
        raise BadRule(key, "It has no value. Give it one, or remove the key.")
    return text


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _located(line: int, name: str, problem: str) -> str:
    return f"Line {line}{f', in the rule {name[:100]!r}' if name else ''}: {problem}"
