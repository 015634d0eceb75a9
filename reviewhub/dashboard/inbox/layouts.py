"""Splits what a request holds into the sections of its card. Nothing is left out."""

from dataclasses import dataclass, field
from typing import Any

from reviewhub.approvals.models import ApprovalRequest
from reviewhub.dashboard.display.prose import LONGEST_MARKDOWN
from reviewhub.dashboard.display.text import marked_text
from reviewhub.dashboard.inbox.file_edits import take_diffs
from reviewhub.integrations.outside import claude_questions
from reviewhub.runtime.gate.cards import ASK_STARTER
from reviewhub.runtime.gate.effects.claude_tools import PLAN
from reviewhub.runtime.gate.effects.kinds import ORDINARY, Effect


@dataclass(frozen=True)
class ShownEffect:
    words: str
    asks: bool
    risky: bool
    part: str


@dataclass
class Layout:
    arguments: Any
    question: str = ""
    command: str = ""
    plan: str = ""  # in Markdown
    description: str = ""  # of the call, in Markdown
    sent: Any = None  # all the arguments, where the card does not show them letter by letter
    effects: list[ShownEffect] = field(default_factory=list)
    impact: str = ""
    rollback: str = ""
    diffs: list[str] = field(default_factory=list)
    files: list[Any] = field(default_factory=list)  # the preview's pictures and documents
    preview_error: str = ""
    server_description: str = ""  # of the tool, by its MCP server
    earlier: Any = None
    details: Any = None

    @property
    def has_details(self) -> bool:
        return self.details not in (None, {})

    @property
    def marked_command(self) -> str:
        return marked_text(self.command, [each.part for each in self.effects if each.asks])


def lay_out(request: ApprovalRequest) -> Layout:
    layout = Layout(dict(request.arguments), request.question, details=request.details)
    layout.effects = [_shown(each, request.project) for each in request.effects]
    # A confirm or an interrupt may use any keys, so none is taken for a field of a preview.
    if isinstance(request.details, dict) and request.source not in ("confirm", "interrupt"):
        layout.details = {key: item for key, item in request.details.items() if item is not None}
        layout.impact = _take_text(layout.details, "impact")
        layout.rollback = _take_text(layout.details, "rollback")
        layout.preview_error = _take_text(layout.details, "preview_error")
        layout.server_description = _take_text(layout.details, "server_description")
        layout.files = layout.details.pop("files", []) if request.thread_id else []
        layout.earlier = layout.details.pop("earlier", None)
        layout.diffs = [diff for diff in [_take_text(layout.details, "diff")] if diff]
    if request.source == "interrupt" and not request.question:
        _find_question(layout)
    if isinstance(layout.details, dict) and request.source != "confirm":
        _find_description(layout)
    if (request.source, request.tool) in (("ask", "ask_user"), (ASK_STARTER, "ask_starter")):
        layout.arguments = {}  # they are the question and its options, which the card shows
    if claude_questions.on_card(request):
        layout.sent, layout.arguments, layout.question = layout.arguments, {}, ""  # see AnswerForm
    elif is_plan(request) and len(str(request.arguments.get("plan"))) <= LONGEST_MARKDOWN:
        layout.sent = request.arguments
        layout.plan = _take_text(layout.arguments, "plan")
        layout.arguments.pop("planFilePath", None)
    elif request.thread_id is None and request.tool == "Bash" and request.arguments.get("command"):
        layout.command = _take_text(layout.arguments, "command")
    elif not layout.diffs:
        layout.diffs = take_diffs(layout.arguments)
    return layout


def _shown(stored: dict[str, Any], project: str) -> ShownEffect:
    effect = Effect.from_stored(stored)
    risky = effect.kind not in ORDINARY
    return ShownEffect(effect.in_words(project), stored["asks"], risky, stored["part"])


def is_plan(request: ApprovalRequest) -> bool:
    return request.thread_id is None and request.tool == PLAN


def _find_question(layout: Layout) -> None:
    if isinstance(layout.details, str):
        layout.question, layout.details = layout.details, None
    elif isinstance(layout.details, dict):
        layout.details = dict(layout.details)
        layout.question = _take_text(layout.details, "question")


def _find_description(layout: Layout) -> None:
    if len(str(layout.details.get("description"))) <= LONGEST_MARKDOWN:
        layout.details = dict(layout.details)
        layout.description = _take_text(layout.details, "description")


def _take_text(values: dict[str, Any], key: str) -> str:
    return values.pop(key) if isinstance(values.get(key), str) else ""
