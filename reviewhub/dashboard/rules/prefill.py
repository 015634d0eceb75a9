"""Make a rule from this: the builder's fields, filled in from a request."""

from dataclasses import dataclass, field
from typing import Any

from django.http import QueryDict

from reviewhub.approvals.models import ApprovalRequest, RequestStatus
from reviewhub.dashboard.rules.forms import LONGEST_VALUE, MOST_ROWS
from reviewhub.dashboard.rules.known import effect_from
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.secrets import MASK
from reviewhub.runtime.gate.effects.kinds import ORDINARY, Effect
from reviewhub.runtime.gate.effects.tables import in_force

_SHORT_TEXT = 80


@dataclass
class Prefill:
    data: QueryDict = field(default_factory=lambda: QueryDict(mutable=True))
    notes: list[str] = field(default_factory=list)  # what was left out, and why

    def add(self, **values: str) -> None:
        for name, value in values.items():
            self.data.appendlist(name, value)


def blank(team: str) -> Prefill:
    filled = Prefill()
    filled.add(team=team, effect="allow")
    return filled


def from_request(request: ApprovalRequest) -> Prefill:
    filled = Prefill()
    denied = request.status == RequestStatus.DENIED
    add_tests = _add_effects if request.effects else _add_arguments
    effect = add_tests(filled, request, "deny" if denied else "allow")
    filled.add(team=request.team.slug, effect=effect, approvals="1")
    filled.add(agent=_exactly(request.agent), tools=_exactly(request.tool))
    if effect == "allow" and request.rule:
        filled.notes.append("A rule made this call ask, and an allow rule does not overrule that.")
    elif effect == "allow" and request.source != "gate":
        filled.notes.append("No allow rule stops a card of this kind from being raised.")
    return filled


def _add_effects(filled: Prefill, request: ApprovalRequest, effect: str) -> str:
    """Returns the rule's effect, which is `ask` if there is nothing that is safe to allow."""
    stored = _masked(request, request.effects)
    asked = [each for each in stored if each["asks"]] or stored
    effects = list(dict.fromkeys(effect_from(each, request.project) for each in asked))
    ordinary = [e for e in effects if e.kind in ORDINARY and _fits(e.target, LONGEST_VALUE)]
    others = [each for each in effects if each not in ordinary]
    if effect == "allow" and ordinary:
        chosen = ordinary
        if others:
            filled.notes.append("What is not safe to allow is left out, so this call still asks.")
    else:
        chosen = list(dict.fromkeys(map(_without_odd_target, others or ordinary)))
        if effect == "allow":
            effect = "ask"
            filled.notes.append("What made this call ask is not safe to allow, so this rule asks.")
    for each in chosen[:MOST_ROWS]:
        filled.add(kind=each.kind, target=each.target)
    return effect


def _without_odd_target(effect: Effect) -> Effect:
    """A masked target would never match, and that of `code` is only a description."""
    keep = effect.kind != "code" and _fits(effect.target, LONGEST_VALUE)
    return effect if keep else Effect(effect.kind, "")


def _add_arguments(filled: Prefill, request: ApprovalRequest, effect: str) -> str:
    left_out = []
    for name, value in _masked(request, request.arguments).items():
        usable = name not in request.secret_arguments and _fits(name, _SHORT_TEXT)
        room = len(filled.data.getlist("argument")) < MOST_ROWS
        if usable and room and type(value) in (bool, int, float):
            # Any other number may be an id, and a bound on an id would pass other people's.
            is_amount = type(value) is not bool and in_force().has_word("quantities", name)
            bound = effect == "allow" and is_amount
            filled.add(argument=name, operator="at_most" if bound else "is")
            filled.add(value=codec.encode(value))
        elif usable and room and isinstance(value, str) and _fits(value, _SHORT_TEXT):
            filled.add(argument=name, operator="is", value=value)
        else:
            left_out.append(name[:_SHORT_TEXT])
    if left_out:
        names = ", ".join(left_out[:MOST_ROWS])
        filled.notes.append(f"Not filled in, so the rule takes any value for: {names}.")
    return effect


def _masked(request: ApprovalRequest, value: Any) -> Any:
    """It was stored masked, but its thread may have learnt more secrets since."""
    return request.thread.mask(value) if request.thread else value


def _fits(text: str, longest: int) -> bool:
    """Whether a one-line field would send the text back as it is, and it holds no secret."""
    return (
        0 < len(text) <= longest
        and text == text.strip()
        and text.isprintable()
        and MASK not in text
    )


def _exactly(name: str) -> str:
    """An outside agent names its own tools. One named `*` must not become a rule for them all."""
    return "".join({"*": "[*]", "?": "[?]", "[": "[[]", ",": "?"}.get(c, c) for c in name)
