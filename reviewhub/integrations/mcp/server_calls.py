"""Makes one call to a server's tool. Each question that the server asks becomes a card.

A tool's body runs again from its top when a card is answered. So each *round* of questions is kept
in the call's notes, and the request that led to it is never sent twice.
"""

import time
from dataclasses import dataclass, replace
from typing import Any

from mcp import types

from reviewhub.integrations.mcp.connection import AskedMeanwhile, Connection, Reply
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import DefinitionError, Denied, ToolError, UnknownOutcome
from reviewhub.runtime.basics.schemas import json_schema
from reviewhub.runtime.execution.asking import pause_for
from reviewhub.runtime.execution.bodies import enter_runtime
from reviewhub.runtime.execution.caller import current
from reviewhub.runtime.gate.cards import Card
from reviewhub.runtime.storage.notes import QuestionRound

_MOST_ROUNDS = 20
_POLL_SECONDS = 0.25  # between tries, when a server only says to come back


@dataclass(frozen=True)
class ServerTool:
    connection: Connection
    tool: types.Tool
    timeout: float

    def call(self, arguments: dict[str, Any]) -> types.CallToolResult:
        rounds = _stored_rounds()
        answers = [self._answers_to(each) for each in rounds]
        while True:
            reply = self._send(arguments, rounds, answers[-1] if answers else {})
            if isinstance(reply, types.CallToolResult):
                return reply
            if len(rounds) == _MOST_ROUNDS:
                raise UnknownOutcome(f"The MCP server asked over {len(rounds)} rounds of questions")
            rounds.append(_round_of(reply))
            _store(rounds)
            answers.append(self._answers_to(rounds[-1]))

    def _send(
        self, arguments: dict[str, Any], rounds: list[QuestionRound], answers: dict[str, Any]
    ) -> Reply:
        caller = current.get(None)
        key, last = caller.idempotency_key if caller else "", rounds[-1] if rounds else None
        more: dict[str, Any] = {}
        if last and last["is_held"]:
            last["is_held"] = False  # if this attempt is lost, another begins afresh
            _store(rounds)
            return self.connection.answer(key, answers[""], self.timeout)
        if last and "" not in answers:
            more = {"input_responses": answers or None, "request_state": last["state"]}
        deadline = time.monotonic() + self.timeout
        while True:
            left = deadline - time.monotonic()
            reply = self.connection.call(key, self.tool, arguments, left, **more)
            if not isinstance(reply, types.InputRequiredResult) or reply.input_requests:
                return reply
            if deadline - time.monotonic() < 2 * _POLL_SECONDS:
                raise UnknownOutcome("The MCP server did not finish in time")
            time.sleep(_POLL_SECONDS)
            more = {"request_state": reply.request_state}

    def _answers_to(self, asked: QuestionRound) -> dict[str, types.ElicitResult]:
        return {key: self._ask(question) for key, question in asked["questions"].items()}

    def _ask(self, question: dict[str, Any]) -> types.ElicitResult:
        note = f"The MCP server {self.connection.label} asks this. Its words are not checked."
        card = Card("question", "interrupt", ("answer", "deny"), question=question["message"])
        schema = question.get("requestedSchema", {})
        if schema.get("properties"):
            card = replace(card, note=note, mode="form", schema=_for_a_form(schema))
        elif "url" in question:
            address = {"address": question["url"]}
            card = replace(card, note=note, details=address, mode="single", options=("Done",))
        else:
            card = replace(card, note=note, mode="single", options=("Yes",))
        try:
            answer = pause_for("question", card)
        except Denied:
            return types.ElicitResult(action="decline")
        content = answer if card.schema else None if "url" in question else {}
        return types.ElicitResult(action="accept", content=content)


def _round_of(reply: types.InputRequiredResult | AskedMeanwhile) -> QuestionRound:
    if isinstance(reply, AskedMeanwhile):
        return QuestionRound(questions={"": _as_json(reply.question)}, state=None, is_held=True)
    questions = {}
    for key, request in (reply.input_requests or {}).items():
        if not isinstance(request, types.ElicitRequest):
            raise ToolError(f"The MCP server needs {request.method}, which the hub does not offer.")
        questions[key] = _as_json(request.params)
    return QuestionRound(questions=questions, state=reply.request_state, is_held=False)


def _as_json(question: Any) -> dict[str, Any]:
    return dict(codec.clean(question.model_dump(mode="json", by_alias=True, exclude_none=True)))


def _for_a_form(schema: dict[str, Any]) -> dict[str, Any]:
    """MCP writes a choice with titles as a union of constants, and a form knows only `enum`."""

    def plain(spec: Any) -> Any:
        if not isinstance(spec, dict):
            return spec
        choices = spec.get("oneOf") or spec.get("anyOf") or ()
        if choices and all(isinstance(each, dict) and "const" in each for each in choices):
            rest = {key: value for key, value in spec.items() if key not in ("oneOf", "anyOf")}
            titles = (f"{c['const']}: {c['title']}." for c in choices if c.get("title"))
            words = " ".join([spec.get("description", ""), *titles]).strip()
            return {**rest, "enum": [each["const"] for each in choices], "description": words}
        return {**spec, "items": plain(spec["items"])} if "items" in spec else spec

    properties = {name: plain(spec) for name, spec in schema["properties"].items()}
    try:
        return json_schema({**schema, "properties": properties, "additionalProperties": False})
    except DefinitionError as error:
        raise UnknownOutcome(f"The MCP server's question cannot be shown. {error}") from None


def _stored_rounds() -> list[QuestionRound]:
    caller = current.get(None)  # None if an author's test calls the plain function
    return list(codec.copy(list(caller.call.notes.rounds))) if caller and caller.call else []


def _store(rounds: list[QuestionRound]) -> None:
    def save() -> None:
        assert caller and caller.call
        caller.call.notes.rounds = codec.copy(rounds)
        caller.work.save(caller.call)

    if caller := current.get(None):
        enter_runtime(caller, "An MCP tool", save)
