"""A request as a Slack message.

Text from agents, tools and people goes only into `rich_text` elements, which Slack shows letter for
letter. `mrkdwn`, where text could mention, link or format, holds nothing but the hub's own words.
"""

from collections.abc import Iterable
from datetime import datetime
from html import escape
from typing import Any

from reviewhub.approvals import same_calls
from reviewhub.approvals.models import ApprovalRequest, RequestStatus
from reviewhub.notifications import wording
from reviewhub.notifications.slack import whole_call
from reviewhub.notifications.slack.whole_call import Part
from reviewhub.notifications.wording import one_line

Block = dict[str, Any]

BUTTONS = {"allow_once": ("Allow once", "primary"), "deny": ("Deny", "danger")}
REASON = "reason"
_MOST_REASON_CHARACTERS = 2000


def waiting(
    request: ApprovalRequest, headline: str, voters: list[str], *, in_team: bool = True
) -> dict[str, Any]:
    """The whole call with its buttons, or else a line about it and the link.

    Someone who has left the team learns of no vote, and of no other decision.
    """
    obstacle = whole_call.why_only_a_link(request)
    gist = wording.gist(request)
    shown = [Part("In short", gist, True)] if obstacle else list(whole_call.parts(request))
    if request.agent_reason and not obstacle:
        label = "The agent’s own words, not checked"
        shown.append(Part(label, one_line(request.agent_reason, 300)))
    if in_team and (earlier := same_calls.to_warn_of([request]).get(request.pk)):
        shown.append(_warning(request, earlier))
    blocks = [_heading(headline), *_laid_out(shown), _facts(request, voters if in_team else [])]
    if not obstacle:
        blocks += [_reason_field(request), _buttons(request)]
    footer = [f"{words} {_local_time(at)}." for words, at in wording.times(request).items()]
    if obstacle:
        footer.append(f"{obstacle} Decide it in ReviewHub.")
    blocks.append(_footer(wording.link("request", request.public_id), footer))
    return _message(f"{headline}: {gist}" if gist else headline, blocks)


def settled(request: ApprovalRequest, *, with_outcome: bool = True) -> dict[str, Any]:
    """Someone who has left the team learns only that the request is over."""
    verdict = _verdict(request) if with_outcome else "Settled"
    call = " · ".join(one_line(name, 80) for name in (request.agent, request.tool) if name)
    # After an edit, the arguments that the request holds are not those that ran.
    shown = [Part("In short", wording.gist(request) if request.edited is None else "", True)]
    if with_outcome:
        if request.reason != request.note_to_agent:
            shown.append(Part("Reason", one_line(request.reason, 300)))
        shown.append(Part("Note to the agent", one_line(request.note_to_agent, 300)))
    footer = _footer(wording.link("request", request.public_id), [])
    title = f"{verdict}: {call}"
    return _message(title, [_heading(title), *_laid_out(shown), footer])


def plain(text: str) -> dict[str, Any]:
    """A few words from the hub, such as the answer to a click."""
    # Slack makes no link of an address in rich text, so the hub's own is marked as one.
    url = wording.link("notification-settings")
    paragraph = _paragraph(text.removesuffix(url))
    if text.endswith(url):
        paragraph["elements"].append({"type": "link", "url": url})
    return _message(text, [_rich_text([paragraph])])


def _message(summary: str, blocks: list[Block]) -> dict[str, Any]:
    # `text` is what a phone's notification shows.
    return {"text": escape(summary, quote=False), "blocks": blocks}


def _verdict(request: ApprovalRequest) -> str:
    if request.status == RequestStatus.EXPIRED:
        return "Expired, and so denied"
    if request.edited is not None:
        allowed = request.status == RequestStatus.ALLOWED
        verb = "Allowed with edits" if allowed else "Edited and asked again"
    elif request.stopped:
        verb = "Denied and stopped"
    elif request.decision == "allow_session":
        verb = "Allowed for the session"
    else:
        verb = request.get_status_display()
    names = [each[0] for each in request.approvers or ()]
    names = names or ([request.author.name] if request.author else [])
    return f"{verb} by {one_line(', '.join(names))}" if names else verb


def _warning(request: ApprovalRequest, earlier: ApprovalRequest) -> Part:
    how = earlier.status if earlier.edited is None else "allowed with edits"
    who = f"By {earlier.author.name if earlier.author else 'someone'}"
    said = earlier.reason or earlier.note_to_agent
    where = "" if earlier.status == RequestStatus.DENIED else ", in this session"
    label = f"{same_calls.sameness(request, earlier)} was {how} before{where}"
    return Part(label, one_line(f"{who}: {said}" if said else who, 300))


def _facts(request: ApprovalRequest, voters: list[str]) -> Block:
    facts = [
        request.risk and f"Risk: {request.risk}",
        *wording.routing(request),
        f"Team: {one_line(str(request.team), 100)}",
        f"Started by: {one_line(request.requester.username)}",
        request.scripted and "Model: scripted, not a real one",
        request.role_needed and f"Allowing needs the {request.role_needed} role",
        request.approvals_needed > 1 and f"Needs {request.approvals_needed} people to allow it",
        voters and f"Allowed so far by: {one_line(', '.join(voters), 300)}",
    ]
    return _rich_text([_paragraph(" · ".join(str(fact) for fact in facts if fact), italic=True)])


def _reason_field(request: ApprovalRequest) -> Block:
    return {
        "type": "input",
        "block_id": REASON,
        "optional": not request.reason_needed,
        "label": {"type": "plain_text", "text": request.reason_label},
        "element": {
            "type": "plain_text_input",
            "action_id": REASON,
            "max_length": _MOST_REASON_CHARACTERS,
        },
    }


def _buttons(request: ApprovalRequest) -> Block:
    buttons = [
        {
            "type": "button",
            "action_id": decision,
            "value": str(request.public_id),
            "style": style,
            "text": {"type": "plain_text", "text": label},
        }
        for decision, (label, style) in BUTTONS.items()
    ]
    return {"type": "actions", "block_id": "decide", "elements": buttons}


def _footer(url: str, sentences: list[str]) -> Block:
    text = " ".join([*sentences, f"<{url}|Open in ReviewHub>"])
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}


def _local_time(at: datetime) -> str:
    """Slack shows this in each reader's own zone."""
    return f"<!date^{int(at.timestamp())}^{{date_short_pretty}} {{time}}|{wording.clock_time(at)}>"


def _heading(text: str) -> Block:
    return _rich_text([_paragraph(text, bold=True)])


def _laid_out(parts: Iterable[Part]) -> list[Block]:
    """A label, and under it a box or a quotation, whose edges show where the text ends."""
    blocks = []
    for part in parts:
        if part.text:
            kind = "rich_text_preformatted" if part.is_code else "rich_text_quote"
            box = {"type": kind, "elements": [{"type": "text", "text": part.text}]}
            blocks.append(_rich_text([_paragraph(part.label), box]))
    return blocks


def _paragraph(text: str, **style: bool) -> Block:
    element = {"type": "text", "text": text, **({"style": style} if style else {})}
    return {"type": "rich_text_section", "elements": [element]}


def _rich_text(elements: list[Block]) -> Block:
    return {"type": "rich_text", "elements": elements}
