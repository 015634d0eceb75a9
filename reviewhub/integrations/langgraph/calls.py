"""The runtime's tool call, for a body that the graph runs and not the runtime.

The notes that such a call keeps in the ledger:

    given        its arguments before any edit, if there was one
    allows       the decisions that its interrupt takes; absent if the graph did not ask
    description  the interrupt's own words
    schema       for edits, if the interrupt gave one
    interrupt    the interrupt that waits for it: id, task, shape and position
    ref          the model's id for it, if a ToolNode will run it
    resumes      in place of `ref`: its body is whatever the graph does once it is resumed
    held         it was stopped as it was about to start
    output       what the tool returned, if that was more than text, until the graph has it
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NoReturn, cast

from langchain_core.tools import BaseTool
from pydantic import BaseModel, PydanticUserError

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.errors import DefinitionError, Pause, Signal, ToolError
from reviewhub.runtime.definitions.parameters import Parameters
from reviewhub.runtime.definitions.tools import Tool, ToolOptions
from reviewhub.runtime.execution import attempts, ledger
from reviewhub.runtime.execution.caller import Scope
from reviewhub.runtime.execution.tool_calls import ToolCall
from reviewhub.runtime.gate.cards import Card, Request
from reviewhub.runtime.gate.judge import Ruling, judge
from reviewhub.runtime.storage.records import Call
from reviewhub.runtime.storage.store import Gate

_OPTIONS = {"read_only", "idempotent", "risk", "secret", "session", "session_scope"}


def path_for(ref: str) -> str:
    return f"tool.{codec.digest(ref).hex()}"


class _Cleared(Signal):
    """The gate has no objection."""


class _Unchecked(Parameters):
    """LangChain checks a model's arguments itself, and takes more than their schema does."""

    def __init__(self, schema: dict[str, Any]) -> None:
        super().__init__(schema, "")
        specs = (
            (n, spec) for n, spec in schema.get("properties", {}).items() if type(spec) is dict
        )
        self.defaults = {n: spec["default"] for n, spec in specs if spec.get("default") is not None}

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        return given | {name: value for name, value in self.defaults.items() if name not in given}


def declare(
    name: str, source: BaseTool | None, notes: dict[str, Any], body: Callable[..., Any]
) -> Tool:
    """What the gate knows of a call. `source` is the graph's own tool, if it can be found."""
    options = dict((source.metadata or {}).get("reviewhub", {})) if source else {}
    if unknown := sorted(options.keys() - _OPTIONS):
        raise DefinitionError(f"In the tool {name}: a hosted tool cannot set {unknown[0]!r}.")
    options["ask"] = "allows" in notes
    parameters = _Unchecked(notes.get("schema") or _schema(source))
    try:
        tool = Tool("_", body, parameters, cast(ToolOptions, options))
    except DefinitionError as error:
        raise DefinitionError(str(error).replace("_:", f"{name}:", 1)) from None
    tool.name = codec.column_text(name)[:128]  # often a phrase, which a native tool's cannot be
    return tool


def _schema(source: BaseTool | None) -> dict[str, Any]:
    declared = source.tool_call_schema if source else None
    try:
        if isinstance(declared, type) and issubclass(declared, BaseModel):
            declared = declared.model_json_schema()
    except PydanticUserError:
        declared = None
    schema: dict[str, Any] = codec.clean(declared) if isinstance(declared, dict) else {}
    return {"type": "object", **schema}


class HostedCall(ToolCall):
    def __init__(
        self,
        scope: Scope,
        path: str,
        name: str,
        arguments: dict[str, Any],
        source: BaseTool | None,
        notes: dict[str, Any],
    ) -> None:
        self._starting = False
        tool = declare(name, source, notes, self._body)
        parameters = cast(_Unchecked, tool._parameters)
        if old := scope.step.calls.get(path):
            before = codec.digest(old.arguments)
            if before == codec.digest(parameters.validate(arguments)):
                arguments = old.notes.get("given", arguments)
            elif old.request and before == codec.digest(arguments):
                # It was asked about before its tool was known, and so without the defaults.
                parameters.defaults, arguments = {}, old.notes.get("given", arguments)
        # An ending stands for the model's id. Only the very call that was gated may still run.
        ref = notes.get("ref", "") if old and old.finished else ""
        super().__init__(scope, path, tool, arguments, ref)
        self.call.notes |= notes

    def look(self) -> bool:
        """Whether it may start. False if it has ended instead; raises Pause if it must wait."""
        try:
            self.settle()
        except _Cleared:
            return True
        return False

    def start(self) -> bool:
        """As `look`, but a call that may start has its attempt committed as open."""
        self._starting = True
        return self.look()

    def conclude(self, outcome: dict[str, Any]) -> None:
        attempts.conclude(self.scope, self.tool, self.call, outcome)
        if self.call.status == "returned":
            self.settle()

    def doubt(self) -> None:
        """A call that failed may have taken effect, so a person is asked before it runs again."""
        try:
            ledger.result_of(self.call)
        except ToolError as error:
            ledger.reopen(self.run, error)

    def _body(self, /, **_: Any) -> NoReturn:
        if self._starting:
            raise _Cleared
        raise Pause(until=self.run.store.now())  # a rule changed between two looks at it

    def _when_new(self) -> None:
        if author := self.call.notes.get("answered_by"):
            self._gate(Actor(*author))
        else:
            super()._when_new()

    def _when_waiting(self) -> None:
        request = self._request()
        if request.status == "answered" and request.answer is not None:
            self.call.author = request.author
            self.run.finish(self.call, "done", request.answer)
            return
        if request.edited is not None:
            self.call.notes["given"] = self.asked
        super()._when_waiting()

    def _gate(self, allowed_by: Actor | None = None, note: str = "") -> None:
        if not self._starting and self._would_pass(allowed_by):
            self.run.save(self.call)
            raise _Cleared
        super()._gate(allowed_by, note)

    def _would_pass(self, allowed_by: Actor | None) -> bool:
        notes = self.call.notes
        proposal = self.tool._proposal(self.call.arguments, self.run.thread.family)
        standing = self.run.gate.standing(proposal)
        verdict = judge(proposal, standing, allowed_by=allowed_by, ask=notes.get("ask", False))
        seen = notes.get("repeats", ()) if allowed_by else ()
        repeats = [] if proposal.read_only else self.run.store.repeats(self._effect())
        return verdict.effect == "allow" and all(each.id in seen for each in repeats)

    def _effect(self) -> bytes:
        if "answered_by" in self.call.notes:  # on each branch, a person has answered afresh
            return codec.digest(self.run.thread.id, self.call.path)
        return super()._effect()


class Offering:
    """The hub's gate, with each card cut down to what the graph can be told."""

    def __init__(self, gate: Gate) -> None:
        self.standing, self.withdraw, self.report = gate.standing, gate.withdraw, gate.report
        self._ask = gate.ask

    def ask(self, call: Call, card: Card, ruling: Ruling | None, story: Call) -> Request:
        return self._ask(call, _fitted(card, call), ruling, story)


def _fitted(card: Card, call: Call) -> Card:
    notes, offers = call.notes, list(card.offers)
    allows = notes.get("allows", ["approve", "edit", "reject"])
    if notes.get("resumes"):
        offers = [offer for offer in offers if offer != "answer"]  # a node has no result to give
        if card.kind == "unknown_outcome":
            note = f"{card.note} Giving it up cancels the thread."
            return replace(card, offers=tuple(offers), note=note)
        if "interrupt" not in notes:
            allows = ["approve", "reject"]  # the graph has its answer, and can only be stopped
    if card.kind != "approval":
        return card
    needs = {"allow_once": {"approve", "edit"}, "allow_session": {"approve"}, "deny": {"reject"}}
    offers = [offer for offer in offers if offer not in needs or needs[offer] & set(allows)]
    if "respond" in allows and "answer" not in offers:
        offers.append("answer")
        card = replace(card, mode="text")
    return replace(
        card,
        offers=tuple(offers),
        details=card.details
        | ({"description": notes["description"]} if notes.get("description") else {}),
        schema=card.schema if "edit" in allows else None,
        scope=card.scope if "allow_session" in offers else "",
    )
