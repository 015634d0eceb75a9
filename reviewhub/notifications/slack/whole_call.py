"""The whole of a call as text, and whether a Slack message can show it as its card does.

A message and a click both ask `why_only_a_link`, so a click that no button offered decides nothing.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from reviewhub.approvals.models import ApprovalRequest, Kind
from reviewhub.runtime.basics.secrets import MASK
from reviewhub.runtime.gate.effects.claude_tools import PLAN
from reviewhub.runtime.gate.effects.kinds import Effect

# Slack takes 3,000 characters in a block, and a phone shows little more than this at a glance.
_MOST_CHARACTERS = 2500
_MOST_LINES = 40
# Python calls these printable, but they draw nothing: fillers, joiners and variation selectors.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc"
    r"\U000e0100-\U000e01ef]"
)
# Everyday text, which the card leaves alone too: the selector that makes a symbol an emoji, and the
# wide space of Chinese and Japanese.
_ORDINARY = re.compile(r"[\n\t\u3000]|(?<=[\u2100-\u2bff\U0001f000-\U0001faff])\ufe0f")
# The card shows these tools' arguments as a diff or as Markdown.
_DRAWN_ON_THE_CARD = {"Edit", "MultiEdit", "NotebookEdit", "Write", PLAN}
_OUTSIDE_DETAILS = ("cwd", "server", "subagent", "context")


class Part(NamedTuple):
    label: str
    text: str
    is_code: bool = False


def why_only_a_link(request: ApprovalRequest) -> str:
    """Why the request cannot be decided from Slack; empty if it can."""
    if request.risk == "high":
        return "Its risk is high."
    if request.kind != Kind.APPROVAL or "answer" in request.offers or request.mode:
        return "It needs more than a yes or a no."
    if request.source != "gate" or request.question or "allow_once" not in request.offers:
        return "It is not a plain tool call."
    if _has_more_than_text(request):
        return "It comes with a diff or a preview."
    text = "\n".join(f"{part.label}\n{part.text}" for part in parts(request))
    # Slack counts as JavaScript does, where an emoji is two characters.
    length = len(text.encode("utf-16-le", "surrogatepass")) // 2
    if length > _MOST_CHARACTERS or text.count("\n") >= _MOST_LINES:
        return "It is too long to show here."
    if MASK in text or any(name in request.arguments for name in request.secret_arguments):
        return "It holds a secret."
    if has_hidden_characters(f"{request.agent} {text}"):
        return "It holds hidden characters."
    return ""


def has_hidden_characters(text: str) -> bool:
    rest = _ORDINARY.sub("", text)
    return not rest.isprintable() or bool(_BLANK.search(rest))


def parts(request: ApprovalRequest) -> Iterator[Part]:
    if request.note:
        yield Part("Note", request.note)
    if request.effects:
        lines = [_effect(each, request.project) for each in request.effects]
        yield Part("This call would", "\n".join(lines))
    # Text of several lines gets a box of its own, where it cannot pose as other arguments.
    boxed = {name: value for name, value in request.arguments.items() if _needs_a_box(value)}
    lines = [f"{_name(k)}: {_value(v)}" for k, v in request.arguments.items() if k not in boxed]
    if lines or not boxed:
        yield Part(f"Arguments of {_name(request.tool)}", "\n".join(lines) or "(none)", True)
    for name, value in boxed.items():
        yield Part(f"Argument {_name(name)} of {_name(request.tool)}", value, True)
    if request.thread_id is None:
        # An outside agent's folder or server says where the call would run.
        lines = [f"{k}: {_value(v)}" for k, v in request.details.items() if k in _OUTSIDE_DETAILS]
        if lines:
            yield Part("Details", "\n".join(lines), True)
    elif defaults := request.details.get("defaults"):
        lines = [f"{_name(path)}: {_value(each)}" for path, each in defaults.items()]
        yield Part("Defaults", "\n".join(lines), True)
    impact, rollback = request.details.get("impact"), request.details.get("rollback")
    if impact:
        yield Part("Impact", impact)
    if impact or rollback:
        yield Part("Rollback", rollback or "None stated")


def _has_more_than_text(request: ApprovalRequest) -> bool:
    if not isinstance(request.details, dict):
        return True
    if request.thread_id is None and request.tool in _DRAWN_ON_THE_CARD:
        return True
    names = request.arguments
    if any(name.startswith("old") and f"new{name[3:]}" in names for name in names):
        return True
    shown = _OUTSIDE_DETAILS if request.thread_id is None else ("defaults",)
    return any(
        value is not None and not (key in ("impact", "rollback") and isinstance(value, str))
        for key, value in request.details.items()
        if key not in shown
    )


def _effect(stored: dict[str, Any], project: str) -> str:
    words = Effect.from_stored(stored).in_words(project)
    return f"• {words} (needs a yes)" if stored["asks"] else f"• {words}"


def _needs_a_box(value: Any) -> bool:
    return isinstance(value, str) and "\n" in value and value == value.strip() and "\r" not in value


def _name(name: str) -> str:
    return name if re.fullmatch(r"[\w.-]+", name) else _as_json(name)


def _value(value: Any) -> str:
    """Quotes keep the text "false" apart from false, and show blanks at either end."""
    plain = isinstance(value, str) and value == value.strip()
    if plain and not re.fullmatch(r'|true|false|null|-?[\d.]+(e[+-]?\d+)?|["\[{].*', value):
        return value if "\n" not in value else _as_json(value)
    return _as_json(value)


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
