"""The transcript: a stretch of steps, masked and ready for its template."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from reviewhub.audit.models import AuditEvent
from reviewhub.dashboard.threads import server_tools, side_by_side
from reviewhub.dashboard.threads.calls import Line, Lines, glance, status_words
from reviewhub.dashboard.threads.checkpoints import FieldChange, changes_in
from reviewhub.runtime.basics import media
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.execution.server_tools import is_server_call
from reviewhub.runtime.models import transcript
from reviewhub.runtime.models.interface import Block, Message
from reviewhub.runtime.storage.records import Call
from reviewhub.threads import history
from reviewhub.threads.models import Checkpoint, Thread
from reviewhub.threads.steps import Step, steps_at, words_of

PAGE_SIZE = 60  # checkpoints, or fewer if they are large
_MOST_MESSAGES = 6  # of one step, which may have rewritten a whole transcript
_DEEPEST = 3
# LangChain makes a node of each of these, and most runs of one do nothing.
_MIDDLEWARE = (".before_agent", ".before_model", ".after_model", ".after_agent")
_ASIDES = {"thinking": ("Thinking", "thinking"), "compaction": ("Summary so far", "content")}


@dataclass
class Speech:
    speaker: str
    text: str
    from_model: bool
    folded_under: str = ""  # a heading, if it is not shown open
    files: list[Block] = field(default_factory=list)


@dataclass
class Entry:
    checkpoint: Checkpoint
    depth: int
    heading: str = ""
    code: str = ""  # a name that follows the heading
    icon: str = ""
    branches: list[side_by_side.Branch] = field(default_factory=list)  # those it was made in
    branch_label: str = ""
    speeches: list[Speech] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    changes: list[FieldChange] = field(default_factory=list)


@dataclass
class Stretch:
    entries: list[Entry]
    earlier: int | None  # the cursor of what comes before, if anything does
    first: int
    last: int
    under_way: list[Line] = field(default_factory=list)
    open_calls: list[Call] = field(default_factory=list)  # not masked
    later: int | None = None  # the checkpoint that comes after, if it stops short of the newest

    @property
    def in_reading_order(self) -> list[Entry]:
        """Branches take their steps in turns. Here each has its own together."""
        runs = groupby(self.entries, lambda entry: entry.branches and entry.branches[0].origin)
        return [e for _, run in runs for e in sorted(run, key=lambda entry: entry.branches[:1])]


def stretch(
    thread: Thread, *, before: int = 0, after: int = 0, tip: Checkpoint | None = None
) -> Stretch:
    """The newest steps between two checkpoints and, given the tip, the calls that follow it."""
    # Stops at the tip as read with the thread, so that no call is both behind and under way.
    found = history.checkpoints_of(
        thread, before=before or thread.tip + 1, after=after, limit=PAGE_SIZE + 1, changes=False
    )
    steps = steps_at(thread, next(history.with_changes(found[:PAGE_SIZE]), [])[::-1])
    open_calls = history.calls_under_way(thread) if tip else []
    lines = Lines([*(call for step in steps for call in step.calls), *open_calls], thread.secrets)
    asked = transcript.open_calls(Step(tip, []).messages) if tip and thread.active else []
    begun = {call.notes.ref for call in open_calls if tip and call.checkpoint == tip.pk}
    coming = [_asked_for(thread, use, "new") for use in asked if use["id"] not in begun]
    return Stretch(
        _entries(thread, steps, lines),
        steps[0].checkpoint.pk if steps and len(found) > len(steps) else None,
        steps[0].checkpoint.pk if steps else after,
        found[0].pk if found else after,
        lines.of(open_calls) + coming,
        open_calls,
    )


def stretch_from(thread: Thread, first: int, *, size: int = 0) -> Stretch:
    """The oldest steps from a checkpoint on."""
    size = size or PAGE_SIZE
    found = history.checkpoints_after(thread, first - 1, limit=size + 1, changes=False)
    found = [each for each in found if each.pk <= thread.tip]
    steps = steps_at(thread, next(history.with_changes(found[:size]), []))
    lines = Lines([call for step in steps for call in step.calls], thread.secrets)
    return Stretch(
        _entries(thread, steps, lines),
        first if history.checkpoints_of(thread, before=first, limit=1, changes=False) else None,
        first,
        steps[-1].checkpoint.pk if steps else thread.tip,
        later=found[len(steps)].pk if len(found) > len(steps) else None,
    )


def _entries(thread: Thread, steps: list[Step], lines: Lines) -> list[Entry]:
    uses = {use["id"]: use for step in steps for use in _blocks(step.messages, "tool_use")}
    writers = _writers(thread, [step.checkpoint for step in steps])
    entries = [_entry(thread, step, lines, uses, writers.get(step.checkpoint.pk)) for step in steps]
    branches = side_by_side.branches_of(step.checkpoint for step in steps)
    for entry in entries:
        entry.branches = branches.get(entry.checkpoint.pk, [])
        entry.branch_label = thread.mask(side_by_side.label_of(entry.branches))
    return [e for e in entries if e.heading or e.speeches or e.lines or e.changes]


def _asked_for(thread: Thread, use: Block, status: str) -> Line:
    name, arguments = thread.mask([use["name"], use["input"]])
    line = Line("", name, glance=glance(arguments), parts=[("Arguments", arguments)])
    line.status, line.tone = status_words(status)
    return line


def depth_of(checkpoint: Checkpoint) -> int:
    names = checkpoint.prefix.split("/")[:-1]
    invoked = len(names) > 1 and names[-1] == checkpoint.graph  # its path has its name as well
    return min(len(names) - invoked, _DEEPEST)


def _writers(thread: Thread, checkpoints: list[Checkpoint]) -> dict[int, str]:
    """Who wrote each input, fork and edit among these, by its id, as far as the trail tells."""
    written = [each for each in checkpoints if each.kind in ("input", "fork", "edit")]
    if not written:
        return {}
    owners = {owner.pk: owner for owner, _ in thread.lineage()}
    later = [each for each in written if each.kind != "fork" and each.base]
    names = {c.pk: owners[c.thread_id].starter.username for c in written if c not in later}
    if later:
        events = AuditEvent.objects.filter(
            thread__in={owners[each.thread_id].public_id for each in later},
            action__in=(Action.THREAD_CONTINUED, Action.THREAD_EDITED),
            at__gte=later[0].created_at,
        )
        told = {event.data.get("checkpoint"): event.actor_name for event in events}
        names |= {each.pk: told[str(each.pk)] for each in later if str(each.pk) in told}
    return names


def _entry(
    thread: Thread, step: Step, lines: Lines, uses: dict[str, Block], writer: str | None
) -> Entry:
    checkpoint, kind = step.checkpoint, step.checkpoint.kind
    entry = Entry(checkpoint, depth_of(checkpoint), lines=lines.of(step.calls))
    messages, changes = step.messages[-_MOST_MESSAGES:], changes_in(thread, step)
    name = checkpoint.node.removeprefix(checkpoint.prefix)
    if kind == "node" and any(c.kind == "graph" and not c.arguments for c in step.calls):
        # What a mounted graph hands back has been shown already, as its own steps.
        entry.heading, entry.code, entry.icon = "Back from", checkpoint.node, "chevron-left"
        return entry
    if kind == "enter":
        entry.heading, entry.code, entry.icon = "Entered", checkpoint.graph, "chevron-right"
        changes = [change for change in changes if change.has_value]
    elif kind == "fork":
        entry.heading, entry.icon = f"Forked here by {writer}", "fork"
    elif kind == "edit":
        entry.heading, entry.icon = f"{writer or 'A lead'} changed the state", "edit"
    elif kind == "close":
        entry.heading, entry.icon = "Stopped", "stop"
    elif kind == "input" and not messages:
        entry.heading, entry.icon = "Follow-up" if checkpoint.base else "Input", "play"
        entry.heading += f" from {writer}" if writer else ""
    elif name.endswith(_MIDDLEWARE) and not (changes or entry.lines):
        return entry
    elif kind == "node" and not (name in ("model", "tools") and messages):
        entry.heading, entry.code, entry.icon = "Ran", checkpoint.node, "check"
    if kind in ("fork", "edit") and "messages" in step.change.get("set", ()):
        entry.heading += ", with the messages above replaced"
    entry.speeches = list(_speeches(thread, checkpoint, messages, writer))
    in_ledger = any(map(is_server_call, step.calls))
    for message in messages:
        blocks = transcript.blocks_of(message)
        entry.lines += server_tools.lines_for(blocks, thread.mask, in_ledger=in_ledger)
    entry.lines += _unrun(thread, step.calls, messages, uses)
    entry.changes = [
        change
        for change in changes
        if not (messages and change.key == "messages" and change.has_value)
        and not (kind in ("input", "enter") and change.value in ([], {}, ""))
    ]
    return entry


def _speeches(
    thread: Thread, checkpoint: Checkpoint, messages: list[Message], writer: str | None
) -> Iterator[Speech]:
    agent, kind = checkpoint.graph or thread.agent, checkpoint.kind
    by_lead, lead = kind in ("fork", "edit"), writer or "a lead"
    for message in messages:
        if message["role"] == "assistant":
            speaker = f"Written for {agent} by {lead}" if by_lead else agent
            for block in transcript.blocks_of(message):
                heading, key = _ASIDES.get(block["type"], ("", ""))
                if heading and isinstance(block.get(key), str) and block[key].strip():
                    yield Speech(agent, thread.mask(block[key]), True, heading)
        elif kind == "input":
            speaker = writer or "Follow-up"
        else:
            speaker = f"Written by {lead}" if by_lead else f"To {agent}"
        blocks = transcript.blocks_of(message)
        files = thread.mask([block for block in blocks if media.is_reference(block)])
        if (text := thread.mask(words_of(message))).strip() or files:
            yield Speech(speaker, text, message["role"] == "assistant" and not by_lead, files=files)


def _unrun(
    thread: Thread, calls: list[Call], messages: list[Message], uses: dict[str, Block]
) -> Iterator[Line]:
    """Calls that the model asked for and that were closed before they reached the ledger."""
    known = {call.notes.ref for call in calls}
    for result in _blocks(messages, "tool_result"):
        if result["tool_use_id"] not in known:
            use = uses.get(result["tool_use_id"], {"name": "A call", "input": {}})
            line = _asked_for(thread, use, "cancelled" if result.get("is_error") else "")
            line.parts.append(("The model was told", thread.mask(result.get("content"))))
            yield line


def _blocks(messages: Sequence[Message], kind: str) -> list[Block]:
    return [b for message in messages for b in transcript.blocks_of(message) if b["type"] == kind]
