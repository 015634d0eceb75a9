"""A graph's interrupts as entries of the ledger, and the ledger's verdicts as their answers."""

from collections.abc import Callable, Iterable
from typing import Any, cast

from langgraph.types import Interrupt

from reviewhub.approvals.desk import attach_requests
from reviewhub.integrations.langgraph import graphs, interrupts, messages
from reviewhub.integrations.langgraph.calls import HostedCall, path_for
from reviewhub.integrations.langgraph.checkpoint_copies import Level, Mirror
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import RUNNER
from reviewhub.runtime.basics.errors import Pause
from reviewhub.runtime.execution import ledger
from reviewhub.runtime.execution.asking import wait_for_person
from reviewhub.runtime.gate.cards import Card
from reviewhub.runtime.storage.records import Call
from reviewhub.threads.store import ThreadStore

Entry = tuple[Level, Call]

_IN_DOUBT = ("running", "unknown")


def open_resumes(store: ThreadStore) -> list[Call]:
    """The approved resumes whose end nobody has seen. They stay at the step that asked."""
    where = "c.thread_id = %s AND c.status IN ('running', 'paused', 'unknown', 'waiting')"
    found = store.find_calls(where, [store.row.pk])
    return [call for call in found if call.notes.get("resumes") and call.attempts]


class Asking:
    def __init__(self, mirror: Mirror) -> None:
        self.mirror, self.run = mirror, mirror.run
        self.tools = graphs.tools_in(mirror.graph)
        self.answers: dict[str, Any] = {}  # by interrupt, for the next time that the graph runs
        self.pauses: list[Pause] = []
        self._started: list[HostedCall] = []
        store = cast(ThreadStore, self.run.store)
        here = {call.id: call for _, call in self._entries()}
        self._resumes = [here.get(call.id, call) for call in open_resumes(store)]
        with store.guard():
            attach_requests(self._resumes)

    def _entries(self) -> list[Entry]:
        levels = self.mirror.levels.values()
        return [(level, call) for level in levels for call in level.calls.values()]

    def _hosted(self, level: Level, call: Call) -> HostedCall:
        if level.calls.get(call.path) is not call:  # the graph has moved on from its step
            level = Level(level.namespace, level.frame, {call.path: call})
        scope = level.scope(self.run, call.notes.get("node", ""))
        source = self.tools.get(call.name)
        return HostedCall(scope, call.path, call.name, call.arguments, source, call.notes)

    def note(self, level: Level, task: str, node: str, interrupt: Interrupt[Any]) -> None:
        """Enter an interrupt in the ledger, one entry for each call that it asks about."""
        value, schema = codec.clean(interrupt.value), codec.clean(interrupt.response_schema)
        shape, actions = interrupts.read(value, schema)
        place = {"id": interrupt.id, "task": task, "shape": shape}
        scope = level.scope(self.run, node)
        if shape == "general":
            codec.check_input(value, "The interrupt's value")
            asked = {"card": codec.digest(value, schema).hex()}
            call = scope.entry(f"ask.{interrupt.id}", "question", scope.step.node, asked)
            call.notes |= {"interrupt": place, "node": node, "asks": [value, schema]}
            self.run.save(call)
        by_tool_node = shape == "per_call" or (shape == "batched" and node.endswith(".after_model"))
        uses = messages.open_uses(level.frame.state) if by_tool_node else []
        for position, action in enumerate(actions):
            same = (u for u in uses if (u["name"], u["input"]) == (action.name, action.arguments))
            if not action.ref and (use := next(same, None)):
                action.ref = use["id"]
                uses.remove(use)
            notes: dict[str, Any] = {"allows": action.allows, "node": node}
            notes["description"] = action.description
            notes |= {"interrupt": {**place, "position": position}, "schema": action.schema}
            notes |= {"ref": action.ref} if action.ref else {"resumes": True}
            if not {"approve", "edit"} & set(action.allows):
                notes["ask"] = True  # it takes no yes, so an allow rule has none to give
            path = path_for(action.ref or f"{interrupt.id}.{position}")
            source = self.tools.get(action.name)
            hosted = HostedCall(scope, path, action.name, action.arguments, source, notes)
            self.run.save(hosted.call)

    def gather(self) -> None:
        """Raise the cards that are due, and collect the answers that are complete.

        Raises Pause if the graph may not run at all, and Denied if it may never run again.
        """
        self.answers, self.pauses = {}, []
        freed = any(call.status != "paused" for call in self._resumes)  # if it gets past the look
        resumed = [self._hosted(self.mirror.root, call) for call in self._resumes]
        if not self._all(each.look for each in resumed):
            raise Pause.of(self.pauses)
        for each in resumed:
            if each.call.finished:
                ledger.result_of(each.call)
        groups: dict[str, list[Entry]] = {}
        for level, call in self._entries():
            if "interrupt" in call.notes:
                groups.setdefault(call.notes["interrupt"]["id"], []).append((level, call))
            elif call.notes.get("held") or ("ref" in call.notes and call.status in _IN_DOUBT):
                call.notes["held"] = True
                if self._all([self._hosted(level, call).look]):
                    freed = bool(call.notes.pop("held"))
                    self.run.save(call)
        ready = {id: found for id, group in groups.items() if (found := self._ready(group))}
        for id, hosted in ready.items():  # one that must stop the thread does so before any starts
            self.answers[id] = self._answer(groups[id], hosted)
        if self.pauses and not (self.answers or freed):
            raise Pause.of(self.pauses)
        due = {each.call: each for found in (resumed, *ready.values()) for each in found}
        self._start([each for call, each in due.items() if call.notes.get("resumes")])

    def _all(self, steps: Iterable[Callable[[], object]]) -> bool:
        """Take each step, whether or not another must wait. True if none must."""
        before = len(self.pauses)
        for step in steps:
            try:
                step()
            except Pause as pause:
                self.pauses.append(pause)
        return len(self.pauses) == before

    def _ready(self, group: list[Entry]) -> list[HostedCall]:
        """The calls behind an interrupt, in its order, once none of them has to wait."""
        level, first = group[0]
        if first.kind == "question":
            if not self._all([lambda: self._put_question(level, first)]):
                return []
            hosted = [self._going_on(level, first)]
        else:
            group.sort(key=lambda entry: entry[1].notes["interrupt"]["position"])
            hosted = [self._hosted(*entry) for entry in group]
        return hosted if self._all(each.look for each in hosted) else []

    def _put_question(self, level: Level, call: Call) -> None:
        scope = level.scope(self.run, call.notes["node"])
        value, schema = call.notes["asks"]
        words = value if isinstance(value, str) else ""
        card = Card(
            "question",
            "interrupt",
            ("answer", "deny"),
            call.name,
            details={} if words else value,
            node=scope.step.node,
            question=words,
            mode="form",
            schema=schema if isinstance(schema, dict) else None,
        )
        wait_for_person(scope, call, card)

    def _going_on(self, level: Level, question: Call) -> HostedCall:
        """What a node does with an answer may have effects, so it is a call of its own."""
        node = question.notes["node"]
        author = codec.fields(question.author or RUNNER)
        notes = {"resumes": True, "answered_by": author, "node": node}
        scope, arguments = level.scope(self.run, node), {"answer": question.result}
        return HostedCall(scope, f"{question.path}/0", question.name, arguments, None, notes)

    def _answer(self, group: list[Entry], hosted: list[HostedCall]) -> Any:
        first = group[0][1]
        if first.kind != "question":
            return interrupts.answer(first.notes["interrupt"]["shape"], [h.call for h in hosted])
        if hosted[0].call.finished:
            ledger.result_of(hosted[0].call)
        return codec.copy(first.result)

    def _start(self, due: list[HostedCall]) -> None:
        for hosted in due:
            if hosted.call.finished:
                continue
            try:
                if not hosted.start():  # the gate has just changed its mind, so look again
                    raise Pause(until=self.run.store.now())
            except Pause:
                self.came_to_rest({"paused": True})
                raise
            self._started.append(hosted)

    def hand_over(self, level: Level, path: str, name: str, arguments: dict[str, Any]) -> bool:
        """If an approved resume has led to a ToolNode making that very call, they are one entry."""
        for hosted in self._started:
            call = hosted.call
            if (call.name, call.arguments) == (name, hosted._validated(arguments)):
                self._started.remove(hosted)
                for each in self.mirror.levels.values():
                    each.calls.pop(call.path, None)
                del call.notes["resumes"]
                call.checkpoint, call.path = level.frame.head.id, path
                level.calls[path] = call
                self.run.save(call)
                return True
        return False

    def taken(self, task: str) -> None:
        """A task is past its interrupt. Given again, the answer would fit its next one too."""
        for _, call in self._entries():
            place = call.notes.get("interrupt")
            if place and place["task"] == task and place["id"] in self.answers:
                del call.notes["interrupt"]
                self.run.save(call)

    def came_to_rest(self, outcome: dict[str, Any]) -> None:
        """End the attempts that were opened for the resume."""
        for hosted in self._started:
            hosted.conclude(outcome)
            if "error" in outcome:
                hosted.doubt()
        self._resumes = [hosted.call for hosted in self._started if not hosted.call.finished]
        self._started = []
