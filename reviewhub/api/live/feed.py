"""A thread's events, as one client has yet to get them.

No event is stored as such. Steps are checkpoints, requests and past endings are in the trail, and
a reply's text is in the ledger. Text that is still streaming only gets there sooner.
"""

import heapq
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import OuterRef, Q, Subquery

from reviewhub.api.approvals import show_request
from reviewhub.api.live.position import Position, checksum
from reviewhub.api.threads import show_checkpoint
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.audit.models import AuditEvent, ChainHead
from reviewhub.core import bus, sizes
from reviewhub.refusals import NotFound
from reviewhub.runtime.basics.audit_actions import REQUEST_ENDINGS, THREAD_ENDINGS, Action
from reviewhub.runtime.models import transcript
from reviewhub.runtime.storage.records import FINISHED, HOSTED_REPLY
from reviewhub.threads import history
from reviewhub.threads.models import Call, Checkpoint, Status, Thread

_STEPS_AT_ONCE = 100
_EVERY_CALL = 10**17
# The ledger path of a call that a hook or a preview made. Its text is no part of the conversation.
_HOOK_OR_PREVIEW = re.compile(r"(^|/)(before_|after_|on_|preview\.)")
_BEGINNINGS = (Action.THREAD_STARTED, Action.THREAD_FORKED, Action.THREAD_CONTINUED)
_FROM_THE_TRAIL = (Action.REQUEST_RAISED, *REQUEST_ENDINGS, *THREAD_ENDINGS)
_AS_RAISED = {
    "status": "pending",
    "stopped": False,
    **dict.fromkeys(("decision", "reason", "answer", "note_to_agent", "settled_by", "settled_at")),
}
# One statement, so that the thread's status, checkpoints and events are those of one moment.
_THREADS = Thread.objects.select_related("team").annotate(
    trail_length=Subquery(ChainHead.objects.values("seq")[:1])
)


class _Unsent(NamedTuple):
    """Something that happened, and that the client has yet to get."""

    at: datetime
    render: Callable[[], str]  # moves the position past it, and returns its event, if it has one


def before_latest_input(thread: Thread) -> Position:
    """Where a stream with no Last-Event-ID begins, so that a follow-up's has only the new reply."""
    inputs = Checkpoint.objects.filter(thread=OuterRef("pk"), kind__in=("input", "fork"))
    begun = AuditEvent.objects.filter(thread=thread.public_id, action__in=_BEGINNINGS)
    found = Thread.objects.filter(pk=thread.pk).values_list(
        Subquery(inputs.order_by("-pk").values("pk")[:1]),
        Subquery(begun.order_by("-seq").values("seq")[:1]),
    )
    checkpoint, seq = found.first() or (None, None)
    return Position((checkpoint or 1) - 1, _EVERY_CALL, seq=seq or 0)


class Feed:
    def __init__(self, thread: Thread, position: Position) -> None:
        self.thread, self.position = thread, position
        self.has_more = True  # there is more to read at once
        self._finished_calls: set[str] = set()  # since the last step, named as in a hint
        self._texts_held_back = False

    @property
    def ended(self) -> bool:
        return not (self.has_more or self.thread.active)

    def is_used_up(self) -> bool:
        """Whether the thread has ended with no event after the position. It reads past any."""
        return not self.read() and self.ended

    def read(self) -> str:
        """The events that the database holds after the position, which moves past them."""
        thread = _THREADS.filter(pk=self.thread.pk).first()
        if thread is None:
            raise NotFound(f"The thread {self.thread.public_id} has just been pruned.")
        self.thread = thread
        new = thread.checkpoints.filter(pk__gt=self.position.checkpoint, pk__lte=thread.tip)
        batches = list(sizes.key_batches(new.order_by("pk")[:_STEPS_AT_ONCE], ["change"])) or [[]]
        steps = list(new.filter(pk__in=batches[0]).defer("snapshot").order_by("pk"))
        self.has_more = bool(steps) and (len(batches) > 1 or len(steps) == _STEPS_AT_ONCE)
        recorded = AuditEvent.objects.filter(
            thread=thread.public_id,
            action__in=_FROM_THE_TRAIL,
            seq__gt=self.position.seq,
            seq__lte=thread.trail_length or 0,
            at__gte=thread.created_at,  # a pruned thread may have had the same id
        )
        if self.has_more:
            recorded = recorded.filter(at__lte=steps[-1].created_at)
        events = list(recorded.order_by("seq"))
        # The ending that still holds is told as the present status, after everything else.
        last = (
            events.pop() if self.ended and events and events[-1].action in THREAD_ENDINGS else None
        )
        sources = self._texts_and_steps(steps), self._recorded(events)
        text = "".join(each.render() for each in heapq.merge(*sources, key=lambda each: each.at))
        if last:
            self.position.seq = last.seq
        return text if self.has_more else text + self._status()

    def streamed(self, so_far: bus.Hint) -> str:
        """The event for what is new in a streaming reply. `read` must have run since it began."""
        is_next = so_far.after == self.position.checkpoint and not self._texts_held_back
        if (
            not is_next
            or so_far.call in self._finished_calls
            or _HOOK_OR_PREVIEW.search(so_far.call)
        ):
            return ""
        return self._text(so_far.node, so_far.text)

    def _texts_and_steps(self, steps: list[Checkpoint]) -> Iterator[_Unsent]:
        replies = self._replies(steps[-1].pk if steps else self.position.checkpoint)
        yield from replies[self.position.checkpoint]
        for step in steps:
            yield _Unsent(step.created_at, partial(self._step, step))
            yield from replies[step.pk]

    def _replies(self, newest: int) -> dict[int, list[_Unsent]]:
        """The model's whole replies, by the checkpoint that each came after."""
        position = self.position
        since = Q(finished_after__gte=position.checkpoint, finished_after__lte=newest)
        calls = Call.objects.filter(
            since | ~Q(status__in=FINISHED), thread=self.thread, kind="model"
        )
        made_in = Checkpoint.objects.filter(pk=OuterRef("checkpoint"))
        rows = calls.only("checkpoint", "path", "status", "finished_after", "created_at").annotate(
            last_node=Subquery(made_in.values("node")), next_nodes=Subquery(made_in.values("next"))
        )
        self._finished_calls, self._texts_held_back = set(), False
        wanted, one_is_open = {}, False
        for row in rows.order_by("pk"):
            if _HOOK_OR_PREVIEW.search(row.path):
                continue
            if row.status not in FINISHED:
                one_is_open = True
                continue
            if row.finished_after == newest:
                self._finished_calls.add(f"{row.checkpoint}/{row.path}")
                # Calls that run side by side finish in any order, and a position knows only one.
                if one_is_open or self.has_more:
                    self._texts_held_back = True
                    continue
            sent = row.finished_after == position.checkpoint and row.pk <= position.call
            if row.status == "done" and not sent:
                wanted[row.pk] = row
        replies: dict[int, list[_Unsent]] = defaultdict(list)
        for call in history.read_calls(self.thread, wanted):
            if call.name == "turn":
                text = transcript.text_of(call.result)
            elif call.name in ("llm", HOSTED_REPLY) and not call.arguments.get("schema"):
                text = call.result
            else:
                continue
            row = wanted[call.id]
            place = Checkpoint(node=row.last_node, next=row.next_nodes)
            node = next(iter(place.next_paths), place.node)
            render = partial(self._text, node, str(self.thread.mask(text)), whole_of=call.id)
            replies[call.finished_after or 0].append(_Unsent(row.created_at, render))
        return replies

    def _text(self, node: str, text: str, whole_of: int = 0) -> str:
        """`text` is a reply from its beginning: so far, or as the call `whole_of` ended with it."""
        position = self.position
        message, offset = f"{position.checkpoint}.{position.call}", position.characters
        if len(text) < offset and not whole_of:
            return ""  # the model has begun again, and may yet say the same
        replaced = checksum(text[:offset]) != position.text_checksum
        if replaced:
            offset = 0
        if whole_of:
            position.call, position.characters, position.text_checksum = whole_of, 0, 0
        else:
            position.characters, position.text_checksum = len(text), checksum(text)
        if not (replaced or text[offset:]):
            return ""
        data = {"text": text[offset:], "offset": offset, "message": message, "node": node}
        return self._event("text", data)

    def _step(self, step: Checkpoint) -> str:
        position = self.position
        position.checkpoint = step.pk
        position.call = position.characters = position.text_checksum = 0
        if step.kind == "route":  # it only says which node is next
            return ""
        writes = history.writes_of(self.thread, step)
        return self._event("step", {**show_checkpoint(step), "writes": writes})

    def _recorded(self, events: list[AuditEvent]) -> Iterator[_Unsent]:
        ids = {e.subject.removeprefix("request:") for e in events if e.action not in THREAD_ENDINGS}
        rows = self.thread.requests.filter(public_id__in=ids).select_related("team")
        requests = {f"request:{each.public_id}": each for each in rows}
        for event in events:
            yield _Unsent(event.at, partial(self._from_trail, event, requests.get(event.subject)))

    def _from_trail(self, event: AuditEvent, request: ApprovalRequest | None) -> str:
        self.position.seq = event.seq
        if event.action in THREAD_ENDINGS:
            self.position.status_checksum = 0
            status, error = event.action.removeprefix("thread."), event.data.get("reason")
            return self._event("status", {"status": status, "note": None, "error": error})
        if request is None:
            return ""
        then = _AS_RAISED if event.action == Action.REQUEST_RAISED else {}
        return self._event("request", {**show_request(request), **then})

    def _status(self) -> str:
        thread, position = self.thread, self.position
        data = {"status": thread.status, "note": thread.note or None, "error": thread.error or None}
        # Between two reads a thread can go on and come to rest again, which is news too.
        at_rest = thread.status not in (Status.QUEUED, Status.RUNNING)
        since = [position.checkpoint, position.seq, thread.wake_at] if at_rest else []
        now = checksum(repr([data, since]))
        if now == position.status_checksum:
            return ""
        position.status_checksum = now
        return self._event("status", data)

    def _event(self, name: str, data: dict[str, Any]) -> str:
        # In ASCII, since some clients would also end a line at Unicode's other line breaks.
        text = json.dumps(data, cls=DjangoJSONEncoder, separators=(",", ":"))
        return f"id: {self.position}\nevent: {name}\ndata: {text}\n\n"
