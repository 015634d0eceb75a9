"""One call's story, told from its events alone, so that it outlives the thread."""

from dataclasses import dataclass, field
from typing import Any

from django.utils.dateparse import parse_datetime
from django.utils.formats import date_format
from django.utils.timezone import localtime

from reviewhub.accounts import auditing
from reviewhub.accounts.models import User
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.audit import query
from reviewhub.audit.calls import table
from reviewhub.audit.models import AuditEvent, CallRecord
from reviewhub.dashboard.audit.lines import Line
from reviewhub.dashboard.display.times import duration
from reviewhub.dashboard.inbox.choices import choices
from reviewhub.dashboard.inbox.layouts import lay_out
from reviewhub.refusals import NotFound
from reviewhub.runtime.basics.audit_actions import OUTCOME_OF, Action

MOST_EVENTS = 500

# Keys of a detail that the sentence, the card or the summary already shows.
_SHOWN_ELSEWHERE = {
    *("kind", "source", "risk", "decision", "stop", "waited"),
    *("request", "agent_version", "attempt", "ran", "channel", "self_approved", "kept"),
}
# Without `supersedes`: the story shows the earlier request, whose own page may be gone.
_CARD_FIELDS = {field.name for field in ApprovalRequest._meta.fields if not field.is_relation} - {
    "expires_at",
    "escalate_at",
    "supersedes",
}
_LABELS = {
    "expires_at": "Expires",
    "text": "Comment",
    "cwd": "Working folder",
    "preview": "Preview of the edited call",
}
_STATUSES: dict[str, str] = {**OUTCOME_OF, Action.REQUEST_RAISED: "waiting"}


class Card:
    """A request as its `request.raised` event holds it, for the inbox's own template to show."""

    def __init__(self, event: AuditEvent) -> None:
        data = event.data
        self.item = ApprovalRequest(
            # The layout asks only whether there was a thread, and it may be gone by now.
            thread_id=0 if event.thread else None,
            expires_at=parse_datetime(data.get("expires_at", "")),
            escalate_at=parse_datetime(data.get("escalate_at", "")),
            **{name: data[name] for name in _CARD_FIELDS if name in data},
        )
        self.requester = data.get("requester", "")
        self.layout = lay_out(self.item)
        self.buttons = [choice.label for choice in choices(self.item, {})]


@dataclass
class Step:
    line: Line
    card: Card | None = None
    sections: list[tuple[str, Any]] = field(default_factory=list)
    # Each edited argument's name, and its values before and after.
    edits: list[tuple[str, Any, Any]] = field(default_factory=list)
    waited: str = ""
    grant: Line | None = None  # how the grant that is this step's author was given


@dataclass
class Story:
    steps: list[Step]
    cut_short: bool
    record: CallRecord | None  # a question or a breakpoint has none

    @property
    def first(self) -> AuditEvent:
        return self.steps[0].line.event

    @property
    def status(self) -> str:
        if self.record:
            return "reused" if self.record.reused else self.record.outcome
        actions = [step.line.event.action for step in reversed(self.steps)]
        return next((_STATUSES[action] for action in actions if action in _STATUSES), "")

    @property
    def numbers(self) -> list[int]:
        """Of the events that it shows."""
        return [line.event.seq for step in self.steps for line in (step.line, step.grant) if line]

    @property
    def unrecorded_ending(self) -> bool:
        last = self.steps[-1].line.event
        is_old = last.action == Action.CALL_STARTED and not (last.erased or "risk" in last.data)
        return is_old and last.actor_kind == "tool"

    @property
    def agent_versions(self) -> list[str]:
        versions = (step.line.event.data.get("agent_version") for step in self.steps)
        return list(dict.fromkeys(filter(None, versions)))

    @property
    def rules(self) -> list[str]:
        """Each rule that asked, allowed or denied, named with its version."""
        names = []
        for step in self.steps:
            if step.line.event.actor_kind == "rule":
                names.append(step.line.event.actor_name)
            elif step.card and step.card.item.rule:
                names.append(step.card.item.rule[1])
        return list(dict.fromkeys(names))


def of(user: User, call: str) -> Story:
    found = query.page(
        auditing.events_for(user, query.Filters(call=call)), limit=MOST_EVENTS, newest_first=False
    )
    if not found.rows:
        raise NotFound("There is no such call in the teams that you audit.")
    grants = {event.actor_id for event in found.rows if event.actor_kind == "grant"}
    origins = {grant: _origin(grant, found.rows[0].team) for grant in grants}
    steps = []
    shown: dict[str, Any] | None = None
    for event in found.rows:
        step = _step(event, shown)
        if event.actor_kind == "grant":
            step.grant = origins.pop(event.actor_id, None)
        if step.card:
            shown = step.card.item.arguments
        steps.append(step)
    return Story(steps, found.next is not None, table.record_of(call))


def _origin(grant: str, team: str) -> Line | None:
    given = AuditEvent.objects.filter(action=Action.GRANT_GIVEN, subject=f"grant:{grant}")
    return next((Line(event) for event in given if event.team == team), None)


def _step(event: AuditEvent, shown: dict[str, Any] | None) -> Step:
    if event.action == Action.REQUEST_RAISED:
        return Step(Line(event), card=None if event.erased else Card(event))
    waited = event.data.get("waited", 0)
    step = Step(Line(event), waited=duration(waited) if waited >= 1 else "")
    for name, value in event.data.items():
        if name == "arguments" and "decision" in event.data and shown is not None:
            step.edits = [
                (key, shown.get(key), value.get(key))
                for key in {**shown, **value}
                # Compared as written, because True == 1.
                if repr(shown.get(key)) != repr(value.get(key))
            ]
        elif name == "reason" and value == event.data.get("note"):
            continue  # the form sends the same text as reason and note, so show it once
        elif name == "note" and "decision" in event.data:  # any other note is a card's own
            step.sections.append(("Note to the agent", value))
        elif name == "scope":
            if value or "covers" not in event.data:
                step.sections.append(("Covers calls with", value or "Any arguments"))
        elif name not in _SHOWN_ELSEWHERE and (value or name in ("result", "answer")):
            if name in ("expires_at", "escalate_at"):
                value = date_format(localtime(parse_datetime(value)), "j F Y, H:i T")
            step.sections.append((_label(name), value))
    return step


def _label(name: str) -> str:
    return _LABELS.get(name) or name.replace("_", " ").capitalize()
