"""An outside call as the gate sees it, and as a reviewer does."""

from dataclasses import replace
from typing import Any

from reviewhub.approvals.models import ApprovalRequest
from reviewhub.approvals.policy import policy_for
from reviewhub.integrations.outside.masking import mask_beside
from reviewhub.integrations.outside.models import CLAUDE_CODE, OutsideCall
from reviewhub.runtime.basics.obvious_secrets import mask
from reviewhub.runtime.gate.approval_cards import complete_card
from reviewhub.runtime.gate.cards import EDITED, Approver, Card
from reviewhub.runtime.gate.effects.claude_tools import is_bookkeeping
from reviewhub.runtime.gate.judge import Ask, Consent, Policy, Proposal
from reviewhub.runtime.gate.outside_tools import outside_proposal
from reviewhub.runtime.gate.paths import Place, project_of


def proposal(call: OutsideCall) -> Proposal:
    """No outside agent can declare that a tool need not ask. The hub does, for Claude's notes."""
    proposed = outside_proposal(
        call.tool,
        call.arguments,
        _place(call),
        read_only=call.read_only,
        asks=not (call.protocol == CLAUDE_CODE and is_bookkeeping(call.tool, call.arguments)),
        program=call.program_id,
        server=call.details.get("server"),
    )
    keys = proposed.keys if call.grantable else None
    return replace(proposed, keys=keys, needs_person=call.request_id is not None)


def policy(call: OutsideCall) -> Policy:
    whose = call.team, call.agent, call.session, [call.program_id]
    return policy_for(*whose, _place(call), requester=call.program.username)


def consent(call: OutsideCall) -> Consent | None:
    """It has no preview, and only an edit on its card changes it, so a yes always covers it."""
    card = ApprovalRequest.objects.filter(pk=call.request_id).first() if call.request_id else None
    if card and card.status in ("allowed", "answered") and card.author:
        return Consent(card.author, card.as_record().approvers)
    # It had no card, or the card has been pruned, and with it who else allowed the call.
    author = call.author if call.allowed else None
    return Consent(author, (Approver(author.name),)) if author else None


def card(call: OutsideCall, verdict: Ask) -> Card:
    proposed, shown = proposal(call), mask(call.arguments)
    if call.edited:
        verdict = replace(verdict, changed=EDITED)
    plain = Card(
        "approval",
        "gate",
        ("allow_once", "deny"),
        call.tool,
        shown,
        mask(call.details),
        agent_reason=call.agent_reason,
        note=mask_beside(call.arguments, verdict.note),
        # An edit starts from what is shown, and would send the mask on in the secret's place.
        schema=_schema(shown) if call.editable and shown == call.arguments else None,
        takes_note=True,
    )
    project = project_of(_place(call))
    return complete_card(plain, proposed, verdict, project, mask)


def facts(call: OutsideCall) -> dict[str, Any]:
    """What the trail needs to show a call that had no card, and to try a rule on it."""
    return {
        "arguments": mask(call.arguments),
        "risk": proposal(call).risk,
        "read_only": call.read_only,
        "session": call.session,
        **({"cwd": call.cwd} if call.cwd else {}),
        **({"project": call.project} if call.project not in ("", call.cwd) else {}),
        **({"server": call.details["server"]} if "server" in call.details else {}),
    }


def _place(call: OutsideCall) -> Place:
    return Place(call.cwd, project=call.project)


def _schema(arguments: dict[str, Any]) -> dict[str, Any]:
    """The tool's own schema is not known here, so an edit keeps the names and plain types."""
    types = {str: "string", bool: "boolean", int: "integer", float: "number"}
    properties = {
        name: {"type": types[type(value)]} if type(value) in types else {}
        for name, value in arguments.items()
    }
    return {"type": "object", "properties": properties, "required": list(arguments)}
