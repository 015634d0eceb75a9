"""Checks a person's decision against the card that it answers."""

from collections.abc import Sequence
from typing import Any, Protocol

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.schemas import check_against

STATUS_AFTER = {
    "allow_once": "allowed",
    "allow_session": "allowed",
    "deny": "denied",
    "answer": "answered",
}
REASON_CHARACTERS = 10_000


class Asked(Protocol):
    """A card, or the stored request that was made from one."""

    @property
    def kind(self) -> str: ...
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


def check_decision(card: Asked, decision: Any, reason: Any, arguments: Any, answer: Any) -> None:
    if not isinstance(decision, str) or decision not in STATUS_AFTER:
        raise Invalid(f"The decision must be one of: {', '.join(STATUS_AFTER)}.")
    if decision not in card.offers:
        raise Invalid(f"This request does not offer {decision}, only: {', '.join(card.offers)}.")
    if not isinstance(reason, str) or len(reason) > REASON_CHARACTERS:
        raise Invalid(f"The reason must be text of at most {REASON_CHARACTERS:,} characters.")
    if answer is not None and decision != "answer":
        raise Invalid(f"An answer goes with the decision answer, not with {decision}.")
    if arguments is not None:
        if card.kind != "approval" or card.schema is None:
            raise Invalid("The arguments of this request cannot be edited.")
        if not decision.startswith("allow"):
            raise Invalid(f"Edited arguments go with an allow, not with {decision}.")
        if not isinstance(arguments, dict):
            raise Invalid("The edited arguments must be an object.")
        codec.check_input(arguments, "The edited arguments")
    if decision == "answer":
        codec.check_input(answer, "The answer")
        _check_answer(card, answer)


def _check_answer(card: Asked, answer: Any) -> None:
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


def _check_choice(card: Asked, choice: Any) -> None:
    if not isinstance(choice, str) or not choice.strip():
        raise Invalid("The answer must be text, and not blank.")
    if card.mode != "text" and not card.other and choice not in card.options:
        raise Invalid(f"{choice!r} is not one of the options: {', '.join(card.options)}.")
