"""What stands beside a card: what the agent was asked, what it did last, and why this asks."""

from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from django.db.models import Q

from reviewhub.approvals import routing
from reviewhub.approvals.models import ApprovalRequest, Kind
from reviewhub.dashboard.inbox import precedents
from reviewhub.dashboard.inbox.headlines import call_gist
from reviewhub.dashboard.threads.calls import glance, status_words
from reviewhub.dashboard.threads.sessions.timeline import Session
from reviewhub.refusals import Conflict
from reviewhub.runner.catalog import agent_of
from reviewhub.runner.reachable import tools_of
from reviewhub.runtime.basics import codec, media
from reviewhub.runtime.execution import runaways
from reviewhub.runtime.gate.effects.kinds import Effect
from reviewhub.threads import history
from reviewhub.threads.models import Checkpoint, Thread
from reviewhub.threads.steps import Step, words_of

_LAST_CALLS = 5
_THREADS_SEARCHED = 200  # of a program, for those of one session
_LONGEST_VALUE = 2000  # characters. The thread's own page has the rest
_NEVER_RAN = [status_words(each)[0] for each in ("denied", "cancelled")]
_SOURCES = {
    "repeat": "Another branch of this thread has already made the same call.",
    "confirm": "The agent’s own code asks for a yes before it goes on.",
    "ask": "The agent needs an answer before it goes on.",
    "ask_starter": "The agent needs an answer from whoever started the thread.",
    "interrupt": "It has stopped for an answer.",
    "breakpoint": "The thread has stopped between two steps.",
    "attempt": "The call started and never reported how it ended.",
}


@dataclass(frozen=True)
class EarlierCall:
    """Masked."""

    name: str
    gist: str
    arguments: Any
    result: Any
    status: str  # empty if it simply finished
    tone: str

    @property
    def result_gist(self) -> str:
        return "" if self.result is None else glance(self.result)


@dataclass
class Evidence:
    why: str
    precedents: precedents.Precedents
    description: str = ""  # of the tool, by its author, in Markdown
    asked: list[tuple[str, Any]] = field(default_factory=list)  # each with its heading
    calls: list[EarlierCall] = field(default_factory=list)  # the newest first
    context: list[tuple[str, Any]] = field(default_factory=list)


def about(request: ApprovalRequest) -> Evidence:
    evidence = Evidence(_why(request), precedents.of(request))
    if thread := request.thread:
        evidence.description = _description(thread, request.tool)
        evidence.asked = _inputs(thread, request)
        before = _calls_to_toolbox if thread.shared_session else _calls_in_thread
        evidence.calls = before(thread, request)
        origin = thread.forked_from.public_id if thread.forked_from else ""
        facts = [("Thread", thread.public_id), ("Fork of", origin), ("Node", request.node)]
    else:
        evidence.calls = _calls_in_session(request)
        facts = [("Session", request.session), ("Project", request.project)]
    if request.assigned and request.pending:
        names = ", ".join(sorted(user.username for user in routing.assignees(request)))
        facts.append(("Assignees", names or "All are away or cannot allow it, so the team is told"))
    evidence.context = [(label, value) for label, value in facts if value]
    return evidence


def _why(request: ApprovalRequest) -> str:
    if request.rule:
        return f"It falls under {request.rule[1]}."
    if (request.source, request.tool) == ("confirm", runaways.CARD_NAME):
        return "The hub pauses a thread that raises too many cards, or has too many calls refused."
    if request.source in _SOURCES or request.kind == Kind.QUESTION:
        return _SOURCES.get(request.source, _SOURCES["ask"])
    if request.supersedes:
        return "This call was asked about before, and that answer no longer covers it."
    asking = [Effect.from_stored(each) for each in request.effects if each["asks"]]
    if asking:
        words = "; ".join(effect.in_words(request.project) for effect in asking[:5])
        return f"No rule or grant lets it {words}."
    return f"Calls of {request.tool} ask a person, and no rule or grant covers this one."


def _description(thread: Thread, tool: str) -> str:
    """As the agent's file has it now. Empty if two of its tools share the name and differ."""
    try:
        tools = list(tools_of(agent_of(thread))) if tool else []
    except Conflict:
        return ""
    own = (each for each in tools if not each._said_on_cards)  # an MCP server's is on the card
    found = {each._parameters.description for each in own if each.name == tool}
    return _cut(thread.mask(found.pop())) if len(found) == 1 else ""


def _inputs(thread: Thread, request: ApprovalRequest) -> list[tuple[str, Any]]:
    """The thread's first input, the follow-up that led to this request, and any change since."""
    before = request.call.checkpoint + 1 if request.call else None
    branches = list(history.querysets_of(thread, before=before))  # its own, then its ancestors'
    inputs = [rows.filter(kind="input") for rows in branches]
    latest = next(filter(None, (rows.order_by("-pk").first() for rows in inputs)), None)
    first = next(filter(None, (rows.order_by("pk").first() for rows in reversed(inputs))), None)
    headed = [("At the start", first), ("Most recently", latest)]
    shown = [("", first)] if first == latest else headed
    said = [(heading, _said(at)) for heading, at in shown if at]
    # A fork or a state edit can replace what was asked.
    changes = Q(kind__in=("fork", "edit"), pk__gt=latest.pk if latest else 0)
    in_order = (at for rows in reversed(branches) for at in rows.filter(changes).order_by("pk"))
    for number, change in enumerate(filter(None, map(_said, in_order))):
        said.append(("And then" if number else "Changed since then", change))
    return [(heading, _cut(thread.mask(value))) for heading, value in said]


def _said(checkpoint: Checkpoint) -> Any:
    """An input's last message, or else its fields. Of a change, both."""
    step = Step(checkpoint, [])
    words = [words_of(message) for message in step.messages if message["role"] == "user"]
    last = next(filter(None, reversed(words)), "")  # a tool's result has no words
    written = {
        key: v
        for part in ("set", "append", "merge")
        for key, v in step.change.get(part, {}).items()
    }
    if checkpoint.kind == "input":
        if files := list(media.references_in(step.messages)):
            return [last, *files] if last else files
        return last or {key: v for key, v in written.items() if v not in (None, "", [], {})}
    if last and written.keys() <= {"messages"}:
        return last
    return written | ({"messages": last} if last else {})


def _calls_in_thread(thread: Thread, request: ApprovalRequest) -> list[EarlierCall]:
    ended = history.ledger_of(thread).filter(kind="tool", status__in=("done", "failed", "denied"))
    ids = ended.filter(pk__lt=request.call_id or 0).order_by("-pk").values_list("pk", flat=True)
    calls = []
    for call in reversed(history.read_calls(thread, ids[:_LAST_CALLS])):
        name, arguments, result = thread.mask([call.name, call.arguments, call.result])
        shown = call_gist(arguments), _cut(arguments), _cut(result)
        calls.append(EarlierCall(name, *shown, *status_words(call.status)))
    return calls


def _calls_to_toolbox(thread: Thread, request: ApprovalRequest) -> list[EarlierCall]:
    """Each call of a client's session is a thread of its own."""
    own = Thread.objects.filter(starter=thread.starter_id, pk__lt=thread.pk).order_by("-pk")
    recent = own.filter(pk__in=list(own.values_list("pk", flat=True)[:_THREADS_SEARCHED]))
    earlier = recent.filter(shared_session=thread.shared_session)[:_LAST_CALLS]
    return [call for each in earlier for call in _calls_in_thread(each, request)][:_LAST_CALLS]


def _calls_in_session(request: ApprovalRequest) -> list[EarlierCall]:
    """As the session's own page tells them."""
    session = Session(request.session, [request.team_id])
    lines = (row.line for row in session.rows(newest_first=True, lt=request.created_at))
    calls = []
    for line in islice((each for each in lines if each.story != request.story), _LAST_CALLS):
        parts = dict(line.parts)
        arguments = parts.get("Arguments", {})
        why_not = line.reason if line.status in _NEVER_RAN else ""
        result = parts.get("Result", parts.get("Error", why_not or None))
        shown = line.glance, _cut(arguments), _cut(result)
        calls.append(EarlierCall(line.name, *shown, line.status, line.tone))
    return calls


def _cut(masked: Any) -> Any:
    """Only ever after masking, or the cut could leave half a secret."""
    cut = codec.shorten(masked, _LONGEST_VALUE)
    # `shorten` keeps the files that a runner has loaded. A page may hold only their references.
    files = list(media.references_in(masked)) if isinstance(cut, str) else []
    return [cut, *files] if files else cut
