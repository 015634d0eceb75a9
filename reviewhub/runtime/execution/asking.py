"""Pausing for a person: `confirm`, `ask`, `interrupt`, `ask_user` and `ask_starter`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import ToolError
from reviewhub.runtime.basics.schemas import as_declared, json_schema
from reviewhub.runtime.definitions.tools import tool
from reviewhub.runtime.execution import ledger, runaways
from reviewhub.runtime.execution.bodies import from_body
from reviewhub.runtime.execution.caller import Caller
from reviewhub.runtime.gate.cards import ASK_STARTER, Card
from reviewhub.runtime.storage.records import Call, CallKind

Mode = Literal["single", "multiple", "text"]


def confirm(details: Any) -> None:
    """Show these details to a person. Returns if they allow, and raises Denied if not."""
    pause_for("confirm", Card("approval", "confirm", ("allow_once", "deny"), details=details))


def ask(
    question: str,
    mode: Mode = "text",
    options: Sequence[str] = (),
    other: bool = False,
    *,
    to: Literal["reviewers", "starter"] = "reviewers",
) -> Any:
    """Ask the reviewers, or whoever started the thread, which may be a program.

    Returns text, or a list of texts if the mode is `multiple`.
    """
    if to not in ("reviewers", "starter"):
        raise ToolError(f"A question goes to reviewers or to starter, not to {to!r}.")
    if mode not in ("single", "multiple", "text"):
        raise ToolError(f"The mode must be single, multiple or text, not {mode!r}.")
    if not isinstance(question, str) or not question.strip():
        raise ToolError("The question must be text, and not blank.")
    if isinstance(options, str) or not all(isinstance(o, str) and o.strip() for o in options):
        raise ToolError("The options must be a list of texts, none of them blank.")
    if (mode == "text") == bool(options):
        raise ToolError("The modes single and multiple need options, and the mode text takes none.")
    card = Card(
        "question",
        ASK_STARTER if to == "starter" else "ask",
        ("answer", "deny"),
        question=codec.clean_text(question),
        mode=mode,
        options=tuple(dict.fromkeys(map(codec.clean_text, options))),
        other=bool(other),
    )
    return pause_for("question", card)


def interrupt(payload: Any, schema: Any = None) -> Any:
    """Show a payload and return the person's answer, which fits `schema` if there is one."""
    card = Card(
        "question",
        "interrupt",
        ("answer", "deny"),
        details=payload,
        mode="form",
        schema=None if schema is None else json_schema(schema),
    )
    while True:
        # A pydantic model can refuse more than its JSON Schema says. Each card is a new call.
        answer = pause_for("question", card)
        try:
            return as_declared(schema, answer)
        except Invalid as refusal:
            card = replace(card, note=f"The last answer could not be used. {refusal.message}")


@tool(read_only=True)
def ask_user(
    question: str, mode: Mode | None = None, options: Sequence[str] = (), other: bool = False
) -> Any:
    """Ask the person who is reviewing this thread, and wait for their answer.

    Args:
        question: One clear question.
        mode: single to pick one option, multiple to pick several, text for a free answer.
        options: The choices, for single and multiple.
        other: Whether they may write a choice of their own.
    """
    return ask(question, mode or ("single" if options else "text"), options, other)


@tool(read_only=True)
def ask_starter(
    question: str, mode: Mode | None = None, options: Sequence[str] = (), other: bool = False
) -> Any:
    """Ask the user you are talking to, and wait for their answer. It approves nothing.

    Args:
        question: One clear question.
        mode: single to pick one option, multiple to pick several, text for a free answer.
        options: The choices, for single and multiple.
        other: Whether they may write a choice of their own.
    """
    return ask(question, mode or ("single" if options else "text"), options, other, to="starter")


def pause_for(kind: CallKind, card: Card) -> Any:
    card = replace(card, details=codec.clean(card.details))
    codec.check_input(card.details, "The details")
    return from_body(card.source, lambda caller, path: _enter_and_wait(caller, path, kind, card))


def _enter_and_wait(caller: Caller, path: str, kind: CallKind, card: Card) -> Any:
    around = caller.call
    card = replace(card, node=caller.step.node, tool=caller.step.node)
    if around:
        card = replace(card, tool=around.name, arguments=around.arguments, **caller.card_fields)
    # Everything on the card is part of the entry, so that an answer never fits another card.
    shown = {
        "arguments": card.arguments,
        "details": card.details,
        "form": [card.question, card.mode, list(card.options), card.other, card.schema],
    }
    if card.source == ASK_STARTER:  # only then, so that entries from version 0.1 still match
        shown["to"] = "starter"
    call = caller.entry(path, kind, card.tool, {"card": codec.digest(shown).hex()})
    if call.notes.needs_person:
        call.notes.needs_person = False
        card = replace(card, note="The details have changed since this was last asked.")
    return wait_for_person(caller, call, card)


def wait_for_person(caller: Caller, call: Call, card: Card) -> Any:
    """Raise the card once, pause while it is pending, and then return its answer."""
    work, request = caller.work, call.request
    if not call.finished:
        if call.status == "new" or request is None or request.status == "cancelled":
            if card.kind != "breakpoint":
                runaways.check(caller)
            call.status = "waiting"
            if caller.call:
                work.save(caller.call)
            work.ask(call, card, story=caller.call)
            raise work.pause(call)
        if request.status == "pending":
            raise work.pause(call)
        if request.status in ("denied", "expired"):
            ledger.deny(work, call, work.denial(request.reason, request.author))
        else:
            call.author = request.author
            work.finish(call, "done", request.answer)
    return ledger.result_of(work, call)
