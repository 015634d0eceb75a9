"""The runtime's tool call, for a body that the graph runs and not the runtime."""

from dataclasses import replace
from typing import Any, cast

from langchain_core.tools import BaseTool

from reviewhub.integrations.langgraph import messages
from reviewhub.integrations.langgraph.arguments import (
    as_received,
    by_alias,
    decoded,
    first_dropped,
    schema_of,
)
from reviewhub.refusals import Invalid, Refusal
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.definitions.parameters import Parameters
from reviewhub.runtime.definitions.tools import Tool, ToolOptions
from reviewhub.runtime.definitions.unset_fields import filled_in
from reviewhub.runtime.execution import attempts
from reviewhub.runtime.execution.caller import Caller
from reviewhub.runtime.execution.tool_calls import ToolCall
from reviewhub.runtime.gate.cards import Approver, Card
from reviewhub.runtime.gate.effects.entries import DECLARED_ROLES
from reviewhub.runtime.gate.judge import Consent, Proposal
from reviewhub.runtime.gate.rules.ruling import Ruling
from reviewhub.runtime.storage.notes import Notes
from reviewhub.runtime.storage.records import Call

UNSTEADY = "Its arguments change each time they are validated, so what is shown would not run."
# This method no longer exists. Do not change the text, because stored grants hold its digest.
_GRANT_ORIGIN = "calls.HostedCall._body"
_OPTIONS = {
    "read_only",
    "idempotent",
    "risk",
    "secret",
    "session",
    "session_scope",
    *DECLARED_ROLES,
}


def path_for(ref: str) -> str:
    return f"tool.{codec.digest(ref).hex()}"


def path_of_use(state: dict[str, Any], ref: str, name: str, given: dict[str, Any]) -> str:
    """A node that writes its own messages can give two calls one id."""
    is_shared = sum(use["id"] == ref for use in messages.open_uses(state)) > 1
    return path_for(ref + codec.digest(name, given).hex() if is_shared else ref)


def entry_for(
    caller: Caller, path: str, name: str, given: dict[str, Any], source: BaseTool | None, ref: str
) -> Call:
    """The ledger's entry for a call that the graph asks about or makes."""
    name, old = codec.column_text(name)[:128], caller.step.calls.get(path)
    if old and old.name == name:
        # The graph may come back with the model's arguments, or with a reviewer's edit of them.
        known = (
            each for each in (old.arguments, old.notes.arguments_before_edit) if each is not None
        )
        if codec.digest(as_received(source, given)) in {
            codec.digest(as_received(source, each)) for each in known
        }:
            return old
    # A finished call is known by the model's id. Any other must be the very call that was gated.
    call = caller.entry(path, "tool", name, given, ref if old and old.finished else "")
    call.notes.ref = ref
    return call


class _HostedParameters(Parameters):
    """Checks a reviewer's edit."""

    def __init__(self, source: BaseTool | None, schema: dict[str, Any] | None) -> None:
        super().__init__(schema or schema_of(source), "")
        self._source = source

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        values = as_received(self._source, by_alias(self._source, given))
        if name := first_dropped(decoded(self._source, given), values):
            raise Invalid(f"Invalid arguments. {name}: there is no such argument.")
        if values != as_received(self._source, by_alias(self._source, values)):
            raise Invalid(UNSTEADY)
        return values

    def with_unset_fields(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if "$defs" not in self.schema:  # no parameter holds a model
            return arguments
        whole = as_received(self._source, by_alias(self._source, arguments), with_unset=True)
        return {name: filled_in(item, whole.get(name)) for name, item in arguments.items()}


def declare(name: str, source: BaseTool | None, notes: Notes) -> Tool:
    """What the gate knows of a call. `source` is the graph's own tool, if it can be found."""
    options = dict((source.metadata or {}).get("reviewhub", {})) if source else {}
    if unknown := sorted(options.keys() - _OPTIONS):
        problem = f"a hosted tool cannot set {unknown[0]!r}. {suggest(unknown[0], _OPTIONS)}"
        raise DefinitionError(f"In the tool {name}: {problem}")
    options["ask"] = notes.allowed_decisions is not None
    parameters = _HostedParameters(source, notes.schema)
    for each, spec in parameters.schema.get("properties", {}).items():
        if isinstance(spec, dict) and spec.get("format") == "password":  # pydantic's SecretStr
            options["secret"] = [*options.get("secret", ()), each]
    try:
        tool = Tool("_", _run_by_the_graph, parameters, cast(ToolOptions, options))
    except DefinitionError as error:
        raise DefinitionError(str(error).replace("_:", f"{name}:", 1)) from None
    tool.name = name  # often a phrase, which a native tool's name cannot be
    tool._origin = _GRANT_ORIGIN
    roles = ((name if role == "itself" else each, role) for each, role in tool._declared.roles)
    tool._declared = replace(tool._declared, roles=tuple(roles))
    return tool


def _run_by_the_graph() -> None:
    raise RuntimeError("The runtime never enters the body of a hosted tool.")


class HostedCall(ToolCall):
    """The graph's side calls `admit`, runs the body itself, and then calls `conclude`."""

    def __init__(self, parent: Caller, call: Call, source: BaseTool | None) -> None:
        super().__init__(parent, call, declare(call.name, source, call.notes))
        self.source = source
        parent.pass_on_note(call)
        self.tool._learn_secrets(parent.thread.secrets, call.arguments)
        try:
            codec.check_input(call.arguments, "The arguments")
        except Refusal as refusal:
            self.invalid = refusal.message

    def admit_again(self) -> bool:
        """For an attempt that was opened some nodes ago, and whose body is only now to run."""
        self.call.status = "paused"
        if admitted := self.admit(begin=False):
            self.call.status = "running"
            self.work.save(self.call)
        return admitted

    def conclude(self, outcome: dict[str, Any]) -> None:
        attempts.conclude(self.caller, self.tool, self.call, outcome)
        if self.call.status == "returned":
            self.admit()

    def _gate(self, begin: bool) -> bool:
        if self.source and not self.call.notes.arguments_converted:
            self._convert_arguments()
        self.work.save(self.call)
        return super()._gate(begin)

    def _convert_arguments(self) -> None:
        """Done once, as soon as the tool is known, which may be only after a card has shown it."""
        call, notes = self.call, self.call.notes
        received = as_received(self.source, call.arguments)
        self.tool._learn_secrets(self.work.thread.secrets, received)
        shown = notes.shown_fingerprint or call.fingerprint
        # A yes still covers a call that has only gained its defaults, or 5.0 in the place of 5.
        covered = shown == call.fingerprint and all(
            value == received.get(name)
            and (type(value) is bool) == (type(received.get(name)) is bool)
            for name, value in call.arguments.items()
        )
        call.change_arguments(received)
        notes.arguments_converted = True
        if call.request:
            notes.shown_fingerprint = call.fingerprint if covered else shown

    def _read_decision(self) -> bool:
        call, request = self.call, self._settled_request()
        if request.status == "answered" and request.answer is not None:
            call.author = request.author
            self.work.finish(call, "done", request.answer)
            return False
        before, goes_on = call.arguments, super()._read_decision()
        if call.notes.applied_edit and call.notes.arguments_before_edit is None:
            call.notes.arguments_before_edit = before
        return goes_on

    def _consent(self, proposal: Proposal) -> Consent | None:
        """What a node does with the answer to its question has the yes of whoever answered."""
        if self.call.request or not self.call.notes.answered_by:
            return super()._consent(proposal)
        author = Actor(*self.call.notes.answered_by)
        question = self.caller.step.calls.get(self.call.path.rpartition("/")[0])
        asked = question.request if question else None
        return Consent(author, asked.approvers if asked else (Approver(author.name),))

    def _raise_card(self, card: Card, ruling: Ruling | None) -> None:
        super()._raise_card(_fitted(card, self.call), ruling)

    def _effect(self) -> bytes:
        if self.call.notes.answered_by:  # on each branch, a person has answered afresh
            return codec.digest(self.work.thread.id, self.call.path)
        return super()._effect()


def _fitted(card: Card, call: Call) -> Card:
    """The card, with only the decisions that the graph can be told of."""
    notes, offers = call.notes, list(card.offers)
    allows = notes.allowed_decisions or ["approve", "edit", "reject"]
    if notes.is_resume:
        offers = [offer for offer in offers if offer != "answer"]  # a node has no result to give
        if card.kind == "unknown_outcome":
            note = f"{card.note} Giving it up cancels the thread."
            return replace(card, offers=tuple(offers), note=note)
        if not notes.interrupt:
            allows = ["approve", "reject"]  # the graph has its answer, and can only be stopped
        elif notes.resume_values:
            allow, deny = map(codec.encode, notes.resume_values)
            note = f"{card.note} Allow resumes the graph with {allow}, and Deny with {deny}."
            card = replace(card, note=note.strip())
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
        details=card.details | ({"description": notes.description} if notes.description else {}),
        schema=card.schema if "edit" in allows else None,
        scope=card.scope if "approve" in allows else "",
        scopes=card.scopes if "approve" in allows else [],
    )
