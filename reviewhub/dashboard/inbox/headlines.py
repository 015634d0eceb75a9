"""A request in a few words: its title, and one line on what the call does."""

from typing import Any

from reviewhub.approvals.models import ApprovalRequest, Kind
from reviewhub.dashboard.threads.calls import glance
from reviewhub.integrations.outside import claude_questions
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.secrets import MASK

# Requests from these sources take their one-line summary from `details`.
GIST_IN_DETAILS = ("confirm", "interrupt")
# An argument of one of these names says what a call does better than the rest of them together.
_TELLING = ("command", "cmd", "file_path", "notebook_path", "url", "plan")
_SHORT = 24  # characters


def title_of(request: ApprovalRequest) -> str:
    if request.kind == Kind.QUESTION or not request.tool:
        return "Confirm" if request.kind == Kind.APPROVAL else request.get_kind_display()
    return request.tool


def gist(request: ApprovalRequest) -> str:
    if request.question:
        return glance(request.question)
    if request.source in GIST_IN_DETAILS:
        details = request.details
        return glance(details.get("question") or details if isinstance(details, dict) else details)
    if request.kind == Kind.BREAKPOINT:
        return glance(request.note)
    return call_gist(request.arguments_decided, request.project)


def call_gist(arguments: dict[str, Any], project: str = "") -> str:
    only_asks = arguments.keys() <= {"questions", "answers"}
    if only_asks and (questions := claude_questions.read(arguments)):
        return glance(" ".join(each.text for each in questions))
    for name in _TELLING:
        if isinstance(text := arguments.get(name), str) and text.strip():
            return glance(text.removeprefix(f"{project}/") if project else text)
    # Long values go last, so that they cannot push an order's number or an amount out of sight.
    items = sorted(arguments.items(), key=lambda item: len(codec.as_text(item[1])) > _SHORT)
    return glance({name: value for name, value in items if value not in (None, "", [], MASK)})
