"""`POST /api/hooks/claude-code`.

Claude Code runs the tool if its HTTP hook gets anything but a 2xx, so every refusal and every
error is a 200. Before a call it says deny. After one it only warns Claude Code's user.
"""

import asyncio
import json
import logging
import re
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from django.core.exceptions import RequestDataTooBig
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse

from reviewhub.accounts.models import User
from reviewhub.integrations.claude_code import command
from reviewhub.integrations.claude_code.command import ERROR_HEADER, LONGEST_WAIT, USUAL_WAIT
from reviewhub.integrations.outside import access, actions, claude_questions, waiting
from reviewhub.integrations.outside.json_http import json_body, json_response
from reviewhub.integrations.outside.models import CLAUDE_CODE, OutsideCall
from reviewhub.integrations.outside.refusals import Clash
from reviewhub.refusals import Invalid, Refusal
from reviewhub.runtime.basics import codec
from reviewhub.runtime.gate import steering
from reviewhub.runtime.gate.effects.claude_tools import ASK_THE_USER, PLAN, QUESTION, is_bookkeeping

log = logging.getLogger(__name__)

PATH = "/api/hooks/claude-code"
PROTOCOL = CLAUDE_CODE
_READ_ONLY_TOOLS = frozenset({"Read", "Glob", "Grep"})
_OUTCOMES = {"PostToolUse": "tool_response", "PostToolUseFailure": "error"}
_RESULT_CHARACTERS = 64_000
_GRACE_SECONDS = 15
_WINDOWS_FOLDER = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_GIT_BASH_DRIVE = re.compile(r"^/([A-Za-z])(?:/|$)")


def denial(reason: str) -> str:
    return _decision("deny", f"ReviewHub did not allow this call. {reason}")


async def answer(request: HttpRequest, hung_up: waiting.HungUp) -> HttpResponse:
    try:
        seconds = _seconds(request)
        # Even a database that hangs must not leave the answer to Claude Code's own time-out.
        async with asyncio.timeout(seconds + _GRACE_SECONDS):
            return json_response(await _decide(request, seconds, hung_up))
    except Refusal as refusal:
        code, reason = refusal.code, refusal.message
    except (OperationalError, InterfaceError, TimeoutError) as error:
        log.warning("A Claude Code hook found the database unavailable: %r", error)
        code, reason = "unavailable", "The hub cannot use its database now."
    except Exception:
        log.exception("A Claude Code hook failed")
        code, reason = "server_error", "Something went wrong on the hub. Its log has the cause."
    if _is_after_the_call(request):
        # Without the header, on which the command of version 0.1 tells Claude that it was blocked.
        return json_response(command.not_recorded(reason))
    return json_response(denial(reason), headers={ERROR_HEADER: code})


def _is_after_the_call(request: HttpRequest) -> bool:
    with suppress(RequestDataTooBig):
        return command.is_after_the_call(request.body)
    return False


async def _decide(request: HttpRequest, seconds: int, hung_up: waiting.HungUp) -> str:
    call = await waiting.in_worker(_receive, request, seconds)
    if call is None:
        return "{}"
    if call.started_at:  # it passed without a card
        return _allowance(call)
    call = await waiting.decision(call, seconds, hung_up)
    return await waiting.in_worker(_conclude, request, call, hung_up.done())


def _seconds(request: HttpRequest) -> int:
    text = request.GET.get("timeout", str(USUAL_WAIT))
    if not re.fullmatch(r"[1-9][0-9]{0,5}", text) or int(text) > LONGEST_WAIT:
        raise Invalid(f"timeout must be a number of seconds from 1 to {LONGEST_WAIT}.")
    return int(text)


def _receive(request: HttpRequest, seconds: int) -> OutsideCall | None:
    """The call to wait for, or None if the event only reports an outcome."""
    if request.method != "POST":
        raise Invalid("The hook takes a POST.")
    program, event = access.program(request), json_body(request)
    name = _text(event, "hook_event_name")
    if name != "PreToolUse" and name not in _OUTCOMES:
        raise Invalid("The hook takes PreToolUse, PostToolUse and PostToolUseFailure events.")
    session = _text(event, "session_id")
    key = json.dumps([session, _text(event, "tool_use_id")])
    if name in _OUTCOMES:
        _report(program, key, name, event)
        return None
    tool, arguments = _text(event, "tool_name"), event.get("tool_input")
    if not isinstance(arguments, dict):
        raise Invalid("tool_input must be an object.")
    named = {"cwd": event.get("cwd"), "subagent": event.get("agent_type")}
    details = {label: text for label, text in named.items() if text and isinstance(text, str)}
    codec.check_input(arguments, "tool_input")
    fingerprint = codec.digest(arguments, codec.clean([tool, details])).hex()
    sent = actions.Submission(
        *(PROTOCOL, key, fingerprint, session, tool, arguments, seconds, details),
        read_only=tool in _READ_ONLY_TOOLS | ASK_THE_USER or is_bookkeeping(tool, arguments),
        editable=tool != QUESTION,  # Claude Code would take the edited input for an empty answer
        project=_project(request, details.get("cwd", "")),
        grantable=tool not in ASK_THE_USER,
    )
    return actions.propose(program, sent, afresh=True)[0]


def _project(request: HttpRequest, cwd: str) -> str:
    """CLAUDE_PROJECT_DIR as the command hook sent it, spelt like the event's `cwd`."""
    folder = unquote(request.headers.get(command.PROJECT_HEADER, ""))
    if not _WINDOWS_FOLDER.match(cwd):
        return folder if folder.startswith("/") else ""
    # Under Git Bash, C:\site may be given as /c/site or C:/site.
    folder = _GIT_BASH_DRIVE.sub(lambda drive: f"{drive[1].upper()}:/", folder).replace("/", "\\")
    return folder if _WINDOWS_FOLDER.match(folder) else ""


def _text(event: dict[str, Any], name: str) -> str:
    if isinstance(text := event.get(name), str) and text:
        return text
    raise Invalid(f"The event has no {name}.")


def _report(program: User, key: str, name: str, event: dict[str, Any]) -> None:
    if call := access.call_by_key(program, PROTOCOL, key):
        succeeded = name == "PostToolUse"
        # What was read is a file's content, which the trail would keep for ever.
        result = None if call.tool in _READ_ONLY_TOOLS and succeeded else event.get(_OUTCOMES[name])
        with suppress(Clash):  # a repeat, or a call that the hub never allowed
            actions.report(call, succeeded, codec.shorten(codec.clean(result), _RESULT_CHARACTERS))


def _conclude(request: HttpRequest, call: OutsideCall, hung_up: bool) -> str:
    if call.pending or hung_up:
        actions.withdraw(call.program.actor, call, "Claude Code stopped waiting.")
        return denial("Nobody decided in time.")
    if not call.allowed:
        return _refusal(call, _why_not(call).strip())
    access.program(request)  # the token may have been revoked during the wait
    try:
        # Requests that waited on one card are for one tool use, which runs once.
        call = actions.start(call, PROTOCOL)
    except Clash as barred:
        return _refusal(call, barred.message)
    return _allowance(call)


def _refusal(call: OutsideCall, why: str) -> str:
    if call.note_to_agent:  # a rule has overruled the yes that it came with
        why = f"{why}\n{steering.as_reviewers_words(call.note_to_agent, 'it earlier')}"
    if not (call.request and call.request.stopped and call.author):
        return denial(why)
    # This ends Claude's turn. Its user is shown the words, and Claude reads those of the denial.
    shown = f"{call.author.name} denied {call.tool} in ReviewHub and stopped Claude. {call.reason}"
    return json.dumps(json.loads(denial(why)) | {"continue": False, "stopReason": shown.strip()})


def _why_not(call: OutsideCall) -> str:
    if call.status != "denied" or not call.author:
        return call.reason
    who, by_person = call.author.name, call.author.kind == "person"
    if by_person and call.tool == PLAN:
        return f"{who} sent the plan back, so keep planning. {call.reason}"
    if by_person and call.tool == QUESTION:
        return f"{who} declined to answer. {steering.reason_or_advice(call.reason)}"
    return f"It was denied by {who}. {steering.reason_or_advice(call.reason)}"


def _allowance(call: OutsideCall) -> str:
    assert call.author
    reason = f"Allowed in ReviewHub by {call.author.name}. {call.reason}".strip()
    return _decision("allow", reason, **_what_the_reviewer_added(call))


def _what_the_reviewer_added(call: OutsideCall) -> dict[str, Any]:
    """Claude Code takes `updatedInput` as its user's reply to a question or a plan.

    Without it, Claude Code asks that user itself. So it is left out when a rule allowed the call,
    and when a person allowed a question without answering it.
    """
    added: dict[str, Any] = {}
    remarks = []
    if call.edited:
        # Claude Code reads a plan from its file, so an edit reaches Claude only in this remark.
        most = _RESULT_CHARACTERS if call.tool == PLAN else 4000
        shown = codec.shorten(codec.encode(call.arguments), most)
        remarks.append(f"A reviewer changed this call's input to: {shown}")
        added["updatedInput"] = call.arguments
    elif call.request and call.request.answer is not None:
        added["updatedInput"] = claude_questions.with_answers(call.arguments, call.request.answer)
        if "questions" not in call.arguments:  # the older input has no field for an answer
            remarks.append(f"The user answered: {codec.encode(added['updatedInput']['answers'])}")
    elif call.tool == PLAN and call.author and call.author.kind == "person":
        added["updatedInput"] = call.arguments
    if added and call.tool in ASK_THE_USER and call.reason not in ("", call.note_to_agent):
        remarks.append(f"The reviewer added: {call.reason}")
    if call.note_to_agent:
        remarks.append(steering.as_reviewers_words(call.note_to_agent))
    return added | ({"additionalContext": "\n".join(remarks)} if remarks else {})


def _decision(decision: str, reason: str, **more: Any) -> str:
    output = {"permissionDecision": decision, "permissionDecisionReason": reason, **more}
    return json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **output}})
