"""A ledger entry as a line of the transcript."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.utils import dateformat, timezone

from reviewhub.approvals.models import ApprovalRequest
from reviewhub.core.logs import scrub
from reviewhub.dashboard.threads import side_by_side
from reviewhub.runtime.basics import codec, media
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.execution.endings import AFTER_FAILURE
from reviewhub.runtime.execution.server_tools import is_server_call
from reviewhub.runtime.storage.records import Call
from reviewhub.threads.steps import verdict_of

_GLANCE = 110
_ICONS = {
    "tool": "terminal",
    "model": "agent",
    "question": "question",
    "breakpoint": "pause",
    "signal": "bell",
    "sleep": "clock",
}
NOT_GATED = "Run by Anthropic, not gated"
_STATUSES = {
    "new": ("Not started", "plain"),
    "waiting": ("Waiting", "warn"),
    "paused": ("Paused", "warn"),
    "running": ("Running", "info"),
    "unknown": ("Outcome unknown", "warn"),
    "failed": ("Failed", "danger"),
    "denied": ("Denied", "danger"),
    "cancelled": ("Not carried out", "plain"),
}
_VERBS = {"supplied": "Result from", "refused": "Stopped by"}


@dataclass
class Line:
    """Masked. `status` is empty for a call that simply finished."""

    id: int | str
    name: str
    icon: str = "terminal"
    glance: str = ""
    status: str = ""
    tone: str = "plain"
    verdict: str = ""
    reason: str = ""
    story: str = ""  # its `call` in the trail
    thread: str = ""  # the one that made the call
    nested: bool = False
    in_branch: bool = False  # it ran side by side with others
    heading: str = ""  # of the branch that it is the first line of
    from_model: bool = False
    # For leads only, so they are not among the parts, which anyone can search.
    traceback: str = ""
    log: str = ""
    parts: list[tuple[str, Any]] = field(default_factory=list)

    @property
    def shown(self) -> list[Any]:
        """All that a page can show of it, for a search."""
        values = [*(value for _, value in self.parts), self.glance]
        return [self.name, *values, self.reason, self.verdict, self.status]


def name_of(actor: Actor) -> str:
    """Says that a rule, hook or program is one, so that none can pass for a person."""
    marked = actor.kind in ("rule", "hook", "program")
    if marked and not actor.name.startswith(f"the {actor.kind} "):
        return f"the {actor.kind} {actor.name}"
    return actor.name


def verdict_words(verdict: str | None, author: Actor | None, how: str = "") -> str:
    if not verdict:
        return "Does not ask" if author and author.kind == "tool" else ""
    verb = _VERBS.get(verdict, f"{verdict.capitalize()}{how} by")
    return f"{verb} {name_of(author) if author else 'its own code'}"


def glance(value: Any) -> str:
    """The start of a masked value, on one line."""
    value = media.replace_references(value, media.label)
    if isinstance(value, dict):
        value = ", ".join(f"{key}: {codec.as_text(item)[:_GLANCE]}" for key, item in value.items())
    text = " ".join(codec.as_text(value)[: 4 * _GLANCE].split())
    return text if len(text) <= _GLANCE else f"{text[:_GLANCE]}…"


def status_words(status: str) -> tuple[str, str]:
    return _STATUSES.get(status, ("", "plain"))


def add_steering(line: Line, request: ApprovalRequest, note: str) -> None:
    """What the reviewer did besides deciding. `note` is masked."""
    if request.stopped:
        line.verdict = line.verdict.replace("Denied by", "Denied and stopped by", 1)
    if note:
        line.parts.append(("Note to the agent", note))
        line.reason = line.reason or note


def worth_showing(call: Call) -> bool:
    """A model's turn shows as its message and a subgraph as its steps, unless they went wrong."""
    if call.kind == "tool" or call.name == "llm":
        return True
    if call.kind == "retry" and call.path == AFTER_FAILURE:  # it only counts the failures
        return False
    if call.kind in ("model", "graph", "retry"):
        return call.status in ("failed", "denied")
    return True


class Lines:
    """Makes the lines for some calls, with one query for all of their requests."""

    def __init__(self, calls: Iterable[Call], secrets: Secrets) -> None:
        self.mask = secrets.mask
        rows = ApprovalRequest.objects.filter(call__in=[c.id for c in calls if c.kind != "model"])
        self.requests = {row.call_id: row for row in rows.defer("arguments").order_by("pk")}

    def of(self, calls: Iterable[Call]) -> list[Line]:
        shown = [call for call in calls if worth_showing(call)]
        by_path = {(call.checkpoint, call.path): call for call in shown}
        overlapped = {place: c.name for place, c in by_path.items() if c.notes.side_by_side}
        unasked = {call.id for call in shown if call.author and call.author.kind == "tool"}

        def ancestry(call: Call) -> list[int]:
            paths = side_by_side.prefixes(call.path)
            return [by_path[at].id for path in paths if (at := (call.checkpoint, path)) in by_path]

        lines: dict[int, Line] = {}
        above: list[Any] = []
        for call in side_by_side.in_reading_order(shown):
            line = lines[call.id] = self.line(call, nested=len(ancestry(call)) > 1)
            branches = side_by_side.branches_along(call.checkpoint, call.path, overlapped)
            # Calls that overlapped share one heading, since each has a line that names it.
            group = [each.origin if each.name else each for each in branches]
            if branches and group != above:
                numbered = side_by_side.label_of(each for each in branches if not each.name)
                line.heading = numbered or "Side by side"
            line.in_branch, above = bool(branches), group
        for call in shown:
            # A tool that asks from inside its body has the answer that it got for its verdict.
            for outer in ancestry(call)[-2:-1] if call.kind in ("confirm", "question") else ():
                if outer in unasked:
                    lines[outer].verdict = lines[call.id].verdict
        return list(lines.values())

    def line(self, call: Call, *, nested: bool = False) -> Line:
        request = self.requests.get(call.id)
        how = " with edits" if call.notes.edited else ""
        if request and request.decision == "allow_session":
            how = " for the session"
        verdict = verdict_of(call)
        line = Line(call.id, self.mask(call.name), _ICONS.get(call.kind, "check"), nested=nested)
        # A model call that fails is set back to new, ready for a retry.
        was_tried = call.kind == "model" and call.status == "new" and call.attempts
        line.status, line.tone = status_words("failed" if was_tried else call.status)
        author = call.author
        if request and request.approvers and author == request.author:
            author = Actor("person", "", " and ".join(name for name, *_ in request.approvers))
        line.verdict = verdict_words(verdict, author, how if verdict == "allowed" else "")
        if is_server_call(call):
            line.icon, line.verdict = "search", NOT_GATED
        line.reason = self.mask(call.notes.reason or (request.reason if request else ""))
        line.story = request.story if request else str(call.id) if call.kind == "tool" else ""
        line.thread = call.thread
        line.from_model = call.kind == "model" and call.author is None
        if call.kind in ("tool", "model"):
            asked = {k: v for k, v in call.arguments.items() if v or call.kind == "tool"}
            line.parts += [("Arguments", self.mask(asked))] if asked else []
        elif call.kind in ("signal", "sleep"):
            return self._wait(call, line)
        elif call.kind == "breakpoint":
            line.name, line.glance = "Breakpoint", call.arguments.get("why", "")
        elif request:
            line.name = "Question to the starter" if request.for_starter else call.kind.capitalize()
            line.parts.append(("Asked", self.mask(request.question or request.details)))
        line.glance = line.glance or (glance(line.parts[0][1]) if line.parts else "")
        if request:
            add_steering(line, request, self.mask(request.note_to_agent))
        if call.status == "failed":
            line.reason = glance(self.mask(call.result))
            line.parts.append(("Error", self.mask(call.result)))
        elif call.status in ("done", "returned") and call.kind not in ("confirm", "breakpoint"):
            asked_someone = call.kind == "question"
            line.parts.append(("Answer" if asked_someone else "Result", self.mask(call.result)))
            line.reason = glance(self.mask(call.result)) if asked_someone else line.reason
        if late := {k: v for k, v in (call.late or {}).items() if k in ("result", "error")}:
            line.parts.append(("Reported late", self.mask(late)))
        line.traceback = scrub(self.mask(call.notes.traceback))
        line.log = scrub(self.mask("\n".join(call.notes.log)))
        return line

    def _wait(self, call: Call, line: Line) -> Line:
        until = ""
        if call.notes.until:
            moment = datetime.fromtimestamp(call.notes.until, timezone.get_current_timezone())
            until = f"until {dateformat.format(moment, 'j M Y, H:i:s')}"
        if call.kind == "sleep":
            line.name, line.glance = "Sleep", until
            return line
        line.name, line.glance = "Signal", ", ".join(filter(None, (line.name, until)))
        if call.status == "failed":
            line.status, line.tone = "Timed out", "warn"
        elif call.status == "done" and call.author:
            value = self.mask(call.result)
            line.verdict = f"Sent by {name_of(call.author)}"
            line.parts.append(("Value", value))
            line.reason = "" if value is None else glance(value)
        return line
