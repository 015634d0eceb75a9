"""Shows text and cards in a terminal. Nothing that a model or tool wrote can steer it."""

import json
import unicodedata
from typing import Any

from reviewhub.approvals.models import ApprovalRequest
from reviewhub.runtime.gate.effects.kinds import Effect
from reviewhub.runtime.models.interface import Message
from reviewhub.runtime.models.transcript import blocks_of

_HIDDEN = {"Cc", "Cf", "Cs", "Co", "Cn", "Zl", "Zp"}
_RESULT_CHARACTERS = 2000


def safe(text: str) -> str:
    """One line, with control and invisible characters spelt out."""
    return "".join(f"<U+{ord(c):04X}>" if unicodedata.category(c) in _HIDDEN else c for c in text)


def say(text: str = "") -> None:
    print(safe(text), flush=True)


def show(label: str, value: Any) -> None:
    """Further lines get a margin, so that they cannot pass for a card or a prompt."""
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
    lines = text.split("\n")
    say(f"{label}: {text}" if len(lines) == 1 else f"{label}:")
    for line in lines if len(lines) > 1 else ():
        say(f"    | {line}")


def show_message(message: Message, speaker: str) -> None:
    for block in blocks_of(message):
        if block["type"] == "text" and message["role"] == "assistant":
            show(speaker, block["text"])
        elif block["type"] == "tool_use":
            say(f"  calls {block['name']}")
        elif block["type"] == "tool_result":
            text = str(block.get("content", ""))
            if len(text) > _RESULT_CHARACTERS:
                text = f"{text[:_RESULT_CHARACTERS]}\n[{len(text):,} characters in all]"
            show("  error" if block.get("is_error") else "  result", text)


def show_card(request: ApprovalRequest) -> None:
    """All of it, however long: what is shown is what runs."""
    risk = f", {request.risk} risk" if request.risk else ""
    say()
    say(f"== {request.get_kind_display()}: {request.tool or request.node}{risk} ==")
    if request.mode in ("", "form"):  # a plain question repeats its arguments below
        for name, value in request.arguments.items():
            show(f"  argument {name}", value)
    for each in request.effects:
        show("  it would", Effect.from_stored(each).in_words(request.project))
    details = request.details if isinstance(request.details, dict) else {"details": request.details}
    for name, value in details.items():
        show(f"  {name}", value)
    late = request.call.late if request.kind == "unknown_outcome" and request.call else None
    extras = {
        "the script's reason" if request.scripted else "the agent's reason": request.agent_reason,
        "note": request.note,
        "it reported later": request.thread.mask(late) if request.thread else None,
        "approvals needed": request.approvals_needed if request.approvals_needed > 1 else None,
        "expires": request.expires_at and f"{request.expires_at:%Y-%m-%d %H:%M} UTC",
        "question": request.question,
    }
    for label, value in extras.items():
        if value:
            show(f"  {label}", value)
    for number, option in enumerate(request.options, 1):
        show(f"  {number}", option)
