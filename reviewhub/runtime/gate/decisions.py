"""A person's decision: whether it fits its card, and whether it settles the request.

The hub's `decide` and `reviewhub.testing` both use these, and differ only in where they store it.
"""

from collections.abc import Sequence
from typing import Any, Protocol

from reviewhub.refusals import Conflict, Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.schemas import check_against
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.gate.cards import Approver, Terms
from reviewhub.runtime.gate.scopes import Scope, choose_scope

STATUS_AFTER = {
    "allow_once": "allowed",
    "allow_session": "allowed",
    "deny": "denied",
    "answer": "answered",
}
REASON_CHARACTERS = 10_000


class CardLike(Protocol):
    """A card, or the stored request that was made from one."""

    @property
    def kind(self) -> str: ...
    @property
    def source(self) -> str: ...
    @property
    def offers(self) -> Sequence[str]: ...
    @property
    def mode(self) -> str: ...
    @property
    def options(self) -> Sequence[str]: ...
    @property
    def other(self) -> bool: ...
    @property
    def schema(self) -> Any: ...
    @property
    def scope(self) -> str: ...
    @property
    def secret_arguments(self) -> Sequence[str]: ...
    @property
    def takes_note(self) -> bool: ...


def read_scope(card: CardLike, decision: Any, scope: Any) -> tuple[Any, Scope | None]:
    """The decision as it counts, and the scope of the grant that it leaves."""
    if decision != "allow_session" or not card.scope:
        if scope not in (None, "") and decision != "allow_session":
            raise Invalid("A scope goes with the decision allow_session.")
        return decision, None
    # Programs written for version 0.1 send this for a push too. No grant may cover that.
    chosen = choose_scope(card, scope)
    return ("allow_session", chosen) if chosen else ("allow_once", None)


def check_decision(
    card: CardLike, terms: Terms, decision: Any, reason: Any, arguments: Any, answer: Any
) -> None:
    if not isinstance(decision, str) or decision not in STATUS_AFTER:
        raise Invalid(f"The decision must be one of: {', '.join(STATUS_AFTER)}.")
    if decision not in card.offers and not (decision == "allow_session" and card.scope):
        raise Invalid(f"This request does not offer {decision}, only: {', '.join(card.offers)}.")
    if not isinstance(reason, str) or len(reason) > REASON_CHARACTERS:
        raise Invalid(f"The reason must be text of at most {REASON_CHARACTERS:,} characters.")
    if answer is not None and decision != "answer":
        raise Invalid(f"An answer goes with the decision answer, not with {decision}.")
    if arguments is not None:
        # Programs written for version 0.1 answer Claude Code's questions by editing the call.
        about_a_call = card.kind == "approval" or (card.kind, card.source) == ("question", "gate")
        if not about_a_call or card.schema is None:
            raise Invalid("The arguments of this request cannot be edited.")
        if not decision.startswith("allow"):
            raise Invalid(f"Edited arguments go with an allow, not with {decision}.")
        if not isinstance(arguments, dict):
            raise Invalid("The edited arguments must be an object.")
        codec.check_input(arguments, "The edited arguments")
    if decision == "answer":
        codec.check_input(answer, "The answer")
        _check_answer(card, answer)
    if decision.startswith("allow") and terms.needs_reason and is_blank(reason):
        raise Invalid("A rule asks for a reason with this decision.")


def read_note(card: CardLike, decision: str, reason: str, note: Any) -> str:
    """The note that goes to the agent. One that could not get there is refused."""
    if not isinstance(note, str) or len(note) > REASON_CHARACTERS:
        raise Invalid(f"The note must be text of at most {REASON_CHARACTERS:,} characters.")
    if is_blank(note) or (decision == "deny" and note.strip() == reason.strip()):
        return ""
    if not decision.startswith("allow"):
        instead = "the reason" if decision == "deny" else "the answer"
        raise Invalid(f"A note goes with an allow. With {decision}, the agent is told {instead}.")
    if not card.takes_note:
        raise Invalid("No model would read a note on this request. Decide it without one.")
    return note.strip()


def check_stop(decision: str, stop: Any, *, can_stop: bool) -> None:
    if not isinstance(stop, bool):
        raise Invalid("Stop must be true or false.")
    if stop and decision != "deny":
        raise Invalid(f"Stop goes with the decision deny, not with {decision}.")
    if stop and not can_stop:
        raise Invalid("This agent's protocol has no way to stop it. Deny the call without a stop.")


def joined_notes(notes: Sequence[tuple[str, str]]) -> str:
    """Several approvers' notes as one, each under its writer's name. Takes names and notes."""
    written = [(name, note) for name, note in notes if note]
    if len(written) == 1:
        return written[0][1]
    return "\n".join(f"{name}: {note}" for name, note in written)


def is_blank(text: str) -> bool:
    """Invisible characters, such as a zero-width space, count for nothing."""
    return not "".join(filter(str.isprintable, text)).strip()


def role_problem(terms: Terms, role: str, decision: Any) -> str:
    """Why someone with this role may not take this decision; empty if they may."""
    if decision == "deny" or terms.admits(role):
        return ""
    return f"A rule asks for someone with the {terms.role} role to allow this."


def read_edit(
    card: CardLike, scope: Scope | None, arguments: Any, original: dict[str, Any], secrets: Secrets
) -> dict[str, Any] | None:
    """The arguments as edited, with their secrets put back. None if nothing was changed."""
    edited = original if arguments is None else secrets.restore(arguments, original)
    if codec.digest(edited) == codec.digest(original):
        return None
    for name in card.secret_arguments:
        secrets.add(name, edited.get(name))
    try:
        if card.kind == "approval":  # a question's schema is that of its answer
            check_against(card.schema, edited, "The edited arguments")
    except Invalid as refusal:
        raise Invalid(secrets.mask(refusal.message)) from None
    if scope and any(edited.get(name) != original.get(name) for name in scope.arguments):
        raise Invalid(
            "This edit changes what the session grant would cover. Allow it once instead."
        )
    return edited


def count_vote(
    terms: Terms, earlier: Sequence[Approver], voter: Approver, decision: str, *, edited: bool
) -> tuple[str, tuple[Approver, ...]]:
    """The request's status after this vote, and the people whose yes then counts."""
    if not decision.startswith("allow"):
        return STATUS_AFTER[decision], (voter,) if decision == "answer" else ()
    if edited and terms.approvals > 1:
        return "cancelled", ()  # the others must see the edit, so a new card takes its place
    if any(each.name == voter.name for each in earlier):
        raise Conflict("You have already allowed this request. It needs someone else as well.")
    approvers = (*earlier, voter)
    return "allowed" if terms.met_by(approvers) else "pending", approvers


def _check_answer(card: CardLike, answer: Any) -> None:
    if card.kind == "approval" and not card.mode:
        if answer is not None:
            raise Invalid("Here, answer reuses the earlier result and takes no value.")
    elif card.mode == "form" and card.schema is not None:
        check_against(card.schema, answer, "The answer")
    elif answer is None:
        raise Invalid("An answer is needed.")
    elif card.mode == "multiple":
        if not isinstance(answer, list) or not answer:
            raise Invalid("The answer must be a list with at least one choice.")
        for choice in answer:
            _check_choice(card, choice)
        if len(set(answer)) < len(answer):
            raise Invalid("The answer names a choice twice.")
    elif card.mode in ("single", "text"):
        _check_choice(card, answer)


def _check_choice(card: CardLike, choice: Any) -> None:
    if not isinstance(choice, str) or is_blank(choice):
        raise Invalid("The answer must be text, and not blank.")
    if card.mode != "text" and not card.other and choice not in card.options:
        raise Invalid(f"{choice!r} is not one of the options: {', '.join(card.options)}.")
