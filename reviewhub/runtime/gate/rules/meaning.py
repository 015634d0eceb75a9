"""The condition that an outside deny or ask rule was meant to have, where its names miss a call.

An allow rule is never read this way, since a guess must not let a call through.
"""

import re
from difflib import get_close_matches
from functools import lru_cache

from reviewhub.runtime.gate.effects import claude_tools
from reviewhub.runtime.gate.rules.outline import Outline
from reviewhub.runtime.gate.rules.patterns import meant
from reviewhub.runtime.gate.rules.selectors import may_select, names_meant, permissions
from reviewhub.runtime.gate.rules.spec import Spec
from reviewhub.runtime.gate.rules.writing import argument, literal

CLAUDE_CODE = "claude-code"  # the name that its setup suggests for the program
# What other tools call the arguments of Claude Code's.
_OTHER_NAMES = [
    {"file_path", "path", "notebook_path", "filePath", "file", "filename", "file_name", "filepath"},
    {"path", "dir", "directory", "folder"},
    {"command", "cmd", "commands", "script"},
    {"url", "uri", "link"},
    {"content", "text", "contents", "new_string", "new_source"},
]
_EDITORS = ("Edit", "MultiEdit", "Write", "NotebookEdit")


def condition_for(spec: Spec, agent: str, tool: str) -> str | None:
    """The condition to try on a call of this tool. None if the rule does not cover the call."""
    if not spec.read_as_meant:
        return spec.condition if spec.covers(agent, tool) else None
    if spec.covers(agent, tool):
        return _respelt(spec, agent, tool) if spec.condition else ""
    if "(" not in spec.tool or not spec.covers_agent(agent):
        return None
    # In Claude Code's settings, Edit(...) stands for every tool that edits files.
    tests = [
        permission_condition(tool, inner, spec.effect) or "true"
        for name, inner in permissions(spec.tool)
        if name == tool or (name == "Edit" and tool in _EDITORS)
    ]
    if not tests:
        return None
    return f"({' || '.join(tests)}) && ({spec.condition or 'true'}\n)"


def permission_condition(tool: str, inner: str, effect: str) -> str:
    """The condition that says what `Bash(git push:*)` does in Claude Code's settings, if any."""
    first = argument(next(iter(claude_tools.arguments().get(tool, ())), "_"))
    if not inner.strip("*:"):
        return ""
    if first == "args.command":
        helper = "shell_only" if effect == "allow" else "shell_runs"
        return f"{helper}({first}, {literal(meant(helper, inner))})"
    if first.lower().endswith("path"):
        # There, //etc starts from the root, and /src from the project.
        pattern = re.sub("^/(/?)", lambda start: start[1] or "./", inner)
        return f"path_matches({first}, {literal(pattern)})"
    if first == "args.url" and inner.startswith("domain:"):
        host = inner[7:].strip().replace(".", "[.]").replace("*", "[^/]*")
        return f"{first}.matches({literal(f'(?i)^[a-z]+://([^/]*@)?{host}[.]?([:/?#]|$)')})"
    return f"{first} == {literal(inner)}" if tool in ("Skill", "WebSearch") else ""


def claude_tools_named(spec: Spec, outline: Outline) -> list[str]:
    """Those that the rule names outright. A wildcard may be meant for some other agent's tools."""
    names = names_meant(spec.tool) + outline.compared_with("tool")
    if spec.read_as_meant:
        names = [name.casefold() for name in names]
    return [t for t in claude_tools.arguments() if t in names or t.casefold() in names]


def misspelt_arguments(tool: str, outline: Outline) -> dict[str, str]:
    """The right name for each wrong one. A condition that also has the right one knows of it."""
    taken = claude_tools.arguments().get(tool, ())
    found = {}
    for name in outline.arguments:
        alike = [each for each in taken if any({name, each} <= same for same in _OTHER_NAMES)]
        alike += get_close_matches(name, taken, n=1, cutoff=0.85)
        if name not in taken and alike and alike[0] not in outline.arguments:
            found[name] = alike[0]
    return found


@lru_cache(maxsize=4096)
def _respelt(spec: Spec, agent: str, tool: str) -> str:
    """The condition as written, or else with the names that this call has."""
    outline, source = Outline(spec.condition), spec.condition
    for variable, name in (("agent", agent), ("tool", tool)):
        for text in outline.compared_with(variable):
            if text and text != name and may_select(text, name):
                source = _with_text(source, text, name)
    if tool in claude_tools_named(spec, outline):
        for wrong, right in misspelt_arguments(tool, outline).items():
            mended = re.sub(rf"\bargs\.{re.escape(wrong)}\b", argument(right), source)
            for form in ("args[{}]", "{} in args"):
                for quoted in (f'"{wrong}"', f"'{wrong}'"):
                    mended = mended.replace(form.format(quoted), form.format(literal(right)))
            # Another agent's tool of this name may really take the argument as it is written.
            only_right = f"{literal(right)} in args && !({literal(wrong)} in args)"
            source = f"{only_right} ? ({mended}\n) : ({source}\n)"
    if source == spec.condition:
        return source
    # A line break ends any comment. `||` keeps every call that the rule has always stopped.
    return f"({source}\n) || ({spec.condition}\n)"


def _with_text(source: str, old: str, new: str) -> str:
    return re.sub(f"([\"']){re.escape(old)}\\1", lambda _: literal(new), source)
