"""Turns a graph's interrupts into calls in the ledger, and their verdicts into its answers.

The hub cannot see what a node does once its interrupt is answered. That work is entered in the
ledger as a call too, a *resume*, so that a person is asked if a crash leaves its outcome unknown.
"""

from typing import Any, cast

from langgraph.types import Interrupt

from reviewhub.integrations.langgraph import graphs, interrupts, messages, resume_values
from reviewhub.integrations.langgraph.calls import HostedCall, entry_for, path_for, path_of_use
from reviewhub.integrations.langgraph.checkpoint_copies import CheckpointCopier, RunningGraph
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import RUNNER
from reviewhub.runtime.basics.errors import Pause
from reviewhub.runtime.execution import ledger
from reviewhub.runtime.execution.asking import wait_for_person
from reviewhub.runtime.gate.cards import Card
from reviewhub.runtime.storage.notes import InterruptPlace
from reviewhub.runtime.storage.records import Call
from reviewhub.threads.store import ThreadStore

Entry = tuple[RunningGraph, Call]

_IN_DOUBT = ("running", "unknown")


def open_resumes(store: ThreadStore) -> list[Call]:
    """The resumes that have started and not ended. Each is filed under the step that asked."""
    where = "c.thread_id = %s AND c.status IN ('running', 'paused', 'unknown', 'waiting')"
    found = store.find_calls(where, [store.row.pk])
    return [call for call in found if call.notes.is_resume and call.attempts]


class InterruptDesk:
    def __init__(self, copier: CheckpointCopier) -> None:
        self.copier, self.work = copier, copier.work
        self.tools = graphs.tools_in(copier.graph)
        self.answers: dict[str, Any] = {}  # by interrupt, for the next time that the graph runs
        self._started: list[HostedCall] = []
        store = cast(ThreadStore, self.work.store)
        here = {call.id: call for _, call in self._entries()}
        self._resumes = [here.get(call.id, call) for call in open_resumes(store)]

    def _entries(self) -> list[Entry]:
        levels = self.copier.levels.values()
        return [(level, call) for level in levels for call in level.calls.values()]

    def _hosted(self, level: RunningGraph, call: Call) -> HostedCall:
        if level.calls.get(call.path) is not call:  # the graph has moved on from its step
            level = RunningGraph(level.namespace, level.frame, {call.path: call})
        return HostedCall(level.caller(self.work, call.notes.node), call, self.tools.get(call.name))

    def enter_interrupt(
        self, level: RunningGraph, task: str, node: str, interrupt: Interrupt[Any]
    ) -> None:
        """Enter an interrupt in the ledger, one entry for each call that it asks about."""
        value, schema = codec.clean(interrupt.value), codec.clean(interrupt.response_schema)
        shape, actions = interrupts.read(value, schema)
        values = self._resume_values(level, node) if shape == "general" else []
        if values:
            shape, actions = interrupts.YES_OR_NO, [interrupts.yes_or_no(value, node)]
        place = InterruptPlace(id=interrupt.id, task=task, shape=shape)
        caller = level.caller(self.work, node)
        if shape == "general":
            codec.check_input(value, "The interrupt's value")
            asked = {"card": codec.digest(value, schema).hex()}
            call = caller.entry(f"ask.{interrupt.id}", "question", caller.step.node, asked)
            call.notes.interrupt, call.notes.node = place, node
            call.notes.question_and_schema = [value, schema]
            self.work.save(call)
        by_tool_node = shape == "per_call" or (shape == "batched" and node.endswith(".after_model"))
        uses = messages.open_uses(level.frame.state) if by_tool_node else []
        for position, action in enumerate(actions):
            same = (u for u in uses if (u["name"], u["input"]) == (action.name, action.arguments))
            if not action.ref and (use := next(same, None)):
                action.ref = use["id"]
                uses.remove(use)
            path = path_for(f"{interrupt.id}.{position}")
            if action.ref:
                path = path_of_use(level.frame.state, action.ref, action.name, action.arguments)
            source = self.tools.get(action.name)
            call = entry_for(caller, path, action.name, action.arguments, source, action.ref)
            notes = call.notes
            notes.allowed_decisions, notes.schema, notes.node = action.allows, action.schema, node
            notes.interrupt, notes.description = {**place, "position": position}, action.description
            notes.is_resume, notes.resume_values = not action.ref, values
            # If the interrupt takes neither approve nor edit, an allow rule must not pass it.
            notes.needs_person |= not {"approve", "edit"} & set(action.allows)
            HostedCall(caller, call, source)  # which learns its secrets before it is stored
            self.work.save(call)

    def _resume_values(self, level: RunningGraph, node: str) -> list[Any]:
        root, store = self.copier.graph, cast(ThreadStore, self.work.store)
        own = graphs.graph_in(root, level.namespace)
        candidates = [own] if own else graphs.graphs_in(root)
        holder = next((each for each in candidates if node in each.nodes), root)
        if values := resume_values.set_by_graph(node, holder, root):
            return values
        names = [store.row.agent, *self.work.thread.other_names]
        with store.guard():
            return resume_values.set_by_admin(store.row, names, node)

    def collect_answers(self) -> None:
        """Raise the cards that are due, and collect the answers that are complete.

        Raises Pause if the graph may not run at all, and Denied if it may never run again.
        """
        self.answers = {}
        # Whether the graph has a call to get on with, even if it gets no new answer.
        can_go_on = any(call.status != "paused" for call in self._resumes)
        resumed = [self._hosted(self.copier.root, call) for call in self._resumes]
        if not _none_must_wait(resumed):
            raise Pause
        for each in resumed:
            if each.call.finished:
                ledger.result_of(self.work, each.call)
        groups: dict[str, list[Entry]] = {}
        for level, call in self._entries():
            if call.notes.interrupt:
                groups.setdefault(call.notes.interrupt["id"], []).append((level, call))
            elif call.notes.held or (call.notes.ref and call.status in _IN_DOUBT):
                call.notes.held = True
                if _none_must_wait([self._hosted(level, call)]):
                    call.notes.held, can_go_on = False, True
                    self.work.save(call)
        ready = {id: found for id, group in groups.items() if (found := self._ready(group))}
        for id, hosted in ready.items():  # before any starts, since a denial may stop the thread
            self.answers[id] = self._answer(groups[id], hosted)
        if self.work.waits and not (self.answers or can_go_on):
            raise Pause
        due = {each.call: each for found in (resumed, *ready.values()) for each in found}
        self._start([each for call, each in due.items() if call.notes.is_resume])

    def _ready(self, group: list[Entry]) -> list[HostedCall]:
        """The calls behind an interrupt, in its order, once none of them has to wait."""
        level, first = group[0]
        if first.kind == "question":
            try:
                self._put_question(level, first)
            except Pause:
                return []
            hosted = [self._resume_after(level, first)]
        else:
            group.sort(key=lambda entry: _place(entry[1])["position"])
            hosted = [self._hosted(*entry) for entry in group]
        return hosted if _none_must_wait(hosted) else []

    def _put_question(self, level: RunningGraph, call: Call) -> None:
        caller = level.caller(self.work, call.notes.node)
        value, schema = call.notes.question_and_schema
        words = value if isinstance(value, str) else ""
        card = Card(
            "question",
            "interrupt",
            ("answer", "deny"),
            call.name,
            details={} if words else value,
            node=caller.step.node,
            question=words,
            mode="form",
            schema=schema if isinstance(schema, dict) else None,
        )
        wait_for_person(caller, call, card)

    def _resume_after(self, level: RunningGraph, question: Call) -> HostedCall:
        """What a node does with an answer may have effects, so it is a call of its own."""
        caller = level.caller(self.work, question.notes.node)
        call = caller.entry(
            f"{question.path}/0", "tool", question.name[:128], {"answer": question.result}
        )
        call.notes.is_resume, call.notes.node = True, question.notes.node
        call.notes.answered_by = codec.fields(question.author or RUNNER)
        return HostedCall(caller, call, None)

    def _answer(self, group: list[Entry], hosted: list[HostedCall]) -> Any:
        first = group[0][1]
        if first.kind != "question":
            return interrupts.answer(self.work, _place(first)["shape"], [h.call for h in hosted])
        if hosted[0].call.finished:
            ledger.result_of(self.work, hosted[0].call)
        return codec.copy(first.result)

    def _start(self, due: list[HostedCall]) -> None:
        for hosted in due:
            if hosted.call.finished:
                continue
            try:
                if not hosted.admit():  # the policy changed a moment ago, so go round again
                    raise self.work.pause(hosted.call, self.work.store.now())
            except Pause:
                self.conclude_resumes({"paused": True})
                raise
            self._started.append(hosted)

    def adopt_resume(
        self, level: RunningGraph, path: str, name: str, received: dict[str, Any]
    ) -> bool:
        """If a ToolNode makes the very call that a resume was approved for, reuse that entry."""
        for hosted in self._started:
            call = hosted.call
            if codec.digest(call.name, call.arguments) == codec.digest(name, received):
                self._started.remove(hosted)
                for each in self.copier.levels.values():
                    each.calls.pop(call.path, None)
                call.notes.is_resume = False
                call.checkpoint, call.path = level.frame.head.id, path
                level.calls[path] = call
                self.work.save(call)
                return True
        return False

    def forget_answers(self, task: str) -> None:
        """Forget the answers that this task has used, or its next interrupt would get them too."""
        for _, call in self._entries():
            place = call.notes.interrupt
            if place and place["task"] == task and place["id"] in self.answers:
                call.notes.interrupt = None
                self.work.save(call)

    def conclude_resumes(self, outcome: dict[str, Any]) -> None:
        """End the attempts that were opened for the resume."""
        for hosted in self._started:
            hosted.conclude(outcome)
            if "error" in outcome:
                ledger.reopen(self.work, hosted.call)  # it may have had effects, so a retry asks
        self._resumes = [hosted.call for hosted in self._started if not hosted.call.finished]
        self._started = []


def _none_must_wait(calls: list[HostedCall]) -> bool:
    """Put each call to the gate without starting it, whether or not an earlier one must wait."""
    waits = False
    for each in calls:
        try:
            each.admit(begin=False)
        except Pause:
            waits = True
    return not waits


def _place(call: Call) -> InterruptPlace:
    assert call.notes.interrupt is not None
    return call.notes.interrupt
