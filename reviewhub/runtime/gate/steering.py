"""What a model is told of a decision besides its outcome, in the same words for every agent."""

from reviewhub.runtime.gate.decisions import is_blank

DO_NOT_REPEAT = (
    "No reason was given. Do not repeat this call, and do not try to do the same in another way. "
    "Carry on without it, or say that you cannot."
)


def as_reviewers_words(note: str, allowed: str = "this call") -> str:
    return f"A reviewer allowed {allowed}, and left you this note: {note}"


def reason_or_advice(reason: str) -> str:
    """For a denial. Told nothing, a model tends to try the same call again."""
    return DO_NOT_REPEAT if is_blank(reason) else reason


def stopped_by(name: str, tool: str, reason: str) -> tuple[str, str]:
    """Why the thread was cancelled, and what its model reads if it is given another input."""
    what = f"{name} denied {tool or 'a step'} and stopped the thread."
    return f"{what} {reason}".strip(), f"{what} {reason_or_advice(reason)}"
