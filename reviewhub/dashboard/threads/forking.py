"""The four ways to fork, and what a lead should know first."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.http import QueryDict

from reviewhub.dashboard.display.text import plain
from reviewhub.dashboard.inbox.forms import text_of
from reviewhub.dashboard.threads.calls import Line, Lines, glance
from reviewhub.dashboard.threads.checkpoints import whole_state
from reviewhub.dashboard.threads.forms import StateForm, refuse_problems
from reviewhub.dashboard.threads.thread_page import ThreadPage
from reviewhub.refusals import Invalid
from reviewhub.runtime.models import transcript
from reviewhub.runtime.models.interface import Message
from reviewhub.threads import history
from reviewhub.threads.models import Call, Checkpoint, Thread
from reviewhub.threads.steps import Step, as_messages, words_of

WAYS = {
    "replay": "Replay as it was",
    "state": "Change the state",
    "message": "Replace or add a message",
    "decision": "Take a decision again",
}
_MOST_LISTED = 25


@dataclass
class Effects:
    heading: str
    lines: list[Line]
    left_out: int


@dataclass
class Editable:
    index: int
    role: str
    glance: str
    text: str


def effects(thread: Thread, at: Checkpoint) -> list[Effects]:
    """Every call with effects that was started anywhere in the thread's family."""
    family = list(Thread.objects.filter(family=thread.family).only("secret_values"))
    started = Call.objects.filter(thread__in=family, effect__isnull=False)
    ours = history.ledger_of(thread).filter(effect__isnull=False)
    groups: dict[str, QuerySet[Call]] = {
        "After this checkpoint": ours.exclude(finished_after__lt=at.pk),
        "On other branches": started.exclude(pk__in=ours),
        "Before this checkpoint": ours.filter(finished_after__lt=at.pk),
    }
    found = []
    for heading, group in groups.items():
        if ids := list(group.order_by("-pk").values_list("pk", flat=True)):
            calls = history.read_calls(thread, ids[:_MOST_LISTED])
            lines = Lines(calls, history.secrets_of(family))
            shown = [lines.line(call) for call in calls]
            for call, line in zip(calls, shown, strict=True):
                if call.author and call.author.kind == "tool":
                    line.verdict = ""  # not "Does not ask": it may have asked from inside its body
            found.append(Effects(heading, shown, len(ids) - len(calls)))
    return found


def decisions(thread: Thread, at: Checkpoint) -> tuple[list[Line], list[tuple[int, Line]]]:
    """The decisions of the node that ran from here, and the newest others with their checkpoint."""
    asked = history.ledger_of(thread).filter(requests__settled_at__isnull=False).distinct()
    ids = asked.order_by("-pk").values_list("pk", flat=True)
    wanted = [*ids.filter(checkpoint=at.pk)[:_MOST_LISTED], *ids[:_MOST_LISTED]]
    calls = history.read_calls(thread, wanted)
    lines = Lines(calls, thread.secrets)
    here = [lines.line(call) for call in calls if call.checkpoint == at.pk]
    return here, [(c.checkpoint, lines.line(c)) for c in calls if c.checkpoint != at.pk]


def fields_for(viewed: ThreadPage, at: Checkpoint, way: str) -> dict[str, Any]:
    """The form's fields for one way to fork. The state can be large, so it is read if needed."""
    thread = viewed.thread
    if way == "state":
        return {"form": StateForm(viewed.schema_at(at), whole_state(thread, at), thread.secrets)}
    if way == "message":
        messages = as_messages(whole_state(thread, at).get("messages"))
        return {"talks": bool(messages), "editable": _editable(thread, messages)}
    return {}


def _editable(thread: Thread, messages: list[Message]) -> list[Editable]:
    """The newest messages that have words in them, newest first."""
    spoken = [(n, m) for n, m in enumerate(messages) if words_of(m)]
    masked = ((n, m["role"], thread.mask(words_of(m))) for n, m in spoken[: -_MOST_LISTED - 1 : -1])
    return [Editable(n, role, plain(glance(text)), text) for n, role, text in masked]


def read(viewed: ThreadPage, at: Checkpoint, data: QueryDict) -> tuple[int, Any, Any]:
    """The checkpoint to fork from, the update and the replacement that a form asks for."""
    thread, way = viewed.thread, data.get("way")
    if way not in WAYS:
        raise Invalid(f"Say how to fork: {', '.join(WAYS)}.")
    if way == "state":
        form = StateForm(viewed.schema_at(at), whole_state(thread, at), thread.secrets, data)
        return at.pk, *form.change()
    if way == "message":
        return _with_message(thread, at, as_messages(whole_state(thread, at).get("messages")), data)
    return at.pk, None, None  # a fork inherits no decision, so a replay asks again


def _with_message(
    thread: Thread, at: Checkpoint, messages: list[Message], data: QueryDict
) -> tuple[int, Any, Any]:
    which = data.get("message", "new")
    text = text_of(data, f"text-{which}")
    refuse_problems(data, [] if text.strip() else ["Write the message first."])
    if which == "new":
        return at.pk, {"messages": [{"role": "user", "content": text}]}, None
    index = {str(n): n for n in range(len(messages))}.get(which)
    if index is None:
        raise Invalid("There is no such message at this checkpoint.")
    old = messages[index]
    text = thread.secrets.restore(text, words_of(old))
    others = [block for block in transcript.blocks_of(old) if block["type"] != "text"]
    words = [{"type": "text", "text": text}]
    # The Messages API wants tool results first in a message, and tool calls last.
    blocks = others + words if old["role"] == "user" else words + others
    new = {"role": old["role"], "content": blocks if others else text}
    step = Step(at, [])
    only_added = step.change == {"append": {"messages": step.messages}} and at.kind != "enter"
    first = len(messages) - len(step.messages)
    if only_added and at.base and index >= first:
        # Going back one checkpoint and adding costs the same however long the transcript is.
        return at.base, {"messages": [*messages[first:index], new]}, None
    return at.pk, None, {"messages": [*messages[:index], new]}
