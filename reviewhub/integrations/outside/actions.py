"""An outside call from its proposal to its outcome.

Locks are taken in the order program, call, request. Locking the program makes its limits exact,
and keeps a new call from slipping in while it is being deactivated.
"""

import uuid
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from django.dispatch import Signal
from django.utils import timezone

from reviewhub.accounts import action_helpers
from reviewhub.accounts.models import User
from reviewhub.approvals.actions import cancel_requests, expire_request, raise_request
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.approvals.models import RequestStatus as Status
from reviewhub.audit import trail
from reviewhub.integrations.outside import access, claude_questions, gate_inputs, projects
from reviewhub.integrations.outside.masking import mask_beside
from reviewhub.integrations.outside.models import CLAUDE_CODE, OutsideCall, digest
from reviewhub.integrations.outside.refusals import Clash, key_reused
from reviewhub.refusals import Invalid, TooMany
from reviewhub.runtime.basics import codec, limits
from reviewhub.runtime.basics.actors import CLOCK, Actor
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.gate.cards import Card
from reviewhub.runtime.gate.judge import Ask, Deny, Hold, Policy, Start, Verdict, judge

CALLS_PER_MINUTE = 6000
MOST_PENDING = 2000
LONGEST_WAIT = timedelta(days=7)
_GATE = Actor("system", "gate", "the gate")
_YES = (Status.ALLOWED, Status.ANSWERED)

# Sent with `call`, in the transaction that gives it its final status.
decided = Signal()


@dataclass(frozen=True)
class Submission:
    """A call as its protocol read it. `details` may hold the texts `cwd` and `server`."""

    protocol: str
    key: str
    fingerprint: str
    session: str  # the agent's own name for its run. With none, no grant is offered
    tool: str
    arguments: dict[str, Any]
    seconds: int
    details: dict[str, Any] = field(default_factory=dict)
    agent_reason: str = ""
    read_only: bool = False
    editable: bool = False
    starts_later: bool = False
    text: str = ""
    project: str = ""  # the session's folder, if the agent names one besides its `cwd`
    grantable: bool = True


def propose(program: User, sent: Submission, *, afresh: bool = False) -> tuple[OutsideCall, bool]:
    """Put a call to the gate, or find it again by its key. True if it is new.

    With `afresh`, a key finds only the same call while it waits; anything else is a new one.
    A call that passes without a card is also started, by the attempt that is named after its
    protocol, unless it `starts_later`.
    """
    _check_input(sent)
    call = OutsideCall(
        team=access.team_of(program),
        program=program,
        protocol=sent.protocol,
        key=digest(sent.protocol, sent.key),
        fingerprint=sent.fingerprint,
        submission=sent.text,
        agent=program.username[:128],
        session=_session(program, sent.session),
        tool=sent.tool,
        arguments=sent.arguments,
        details=sent.details,
        agent_reason=codec.column_text(mask_beside(sent.arguments, sent.agent_reason)),
        read_only=sent.read_only,
        editable=sent.editable,
        starts_later=sent.starts_later,
        grantable=sent.grantable and bool(sent.session),
    )
    call.deadline = call.created_at + min(timedelta(seconds=sent.seconds), LONGEST_WAIT)
    while True:
        project = projects.of_session(call) if sent.session else ""
        call.project = project or codec.column_text(sent.project or call.cwd)
        policy, verdict = _judge(call)
        with trail.action():
            call.team = access.team_of(action_helpers.locked(program))
            if known := access.call_by_key(program, sent.protocol, sent.key):
                if known.fingerprint == sent.fingerprint and (known.pending or not afresh):
                    break
                if not afresh:
                    raise key_reused()
                OutsideCall.objects.filter(pk=known.pk).update(key=None)
            _check_pace(program)
            if sent.session and not project and projects.of_session(call):
                continue  # another first call of this session has just fixed its project
            if gate_inputs.policy(call) == policy:
                _apply_verdict(call, verdict)
                if call.allowed and not call.starts_later:
                    _begin(call, digest(call.protocol), verdict)
                if call.request and call.request.expires_at:
                    call.deadline = call.request.expires_at  # a rule may have shortened it
                _save(call)
                return call, True
    return refresh(known), False


def refresh(call: OutsideCall) -> OutsideCall:
    """Bring a waiting call up to date with its card, the halts and the clock."""
    row = OutsideCall.objects.filter(pk=call.pk)
    while call.pending:
        # Every poll comes this way, so the usual answers take one light query and no lock.
        status, held, card, until = row.values_list(
            "status", "held", "request__status", "request__expires_at"
        )[0]
        if card == Status.PENDING and until and until > timezone.now():
            break
        if status != Status.PENDING or (held and not row.due().exists()):
            return row.get()
        call = row.select_related("team", "program", "request").get()
        if call.request and call.request.overdue:
            call.request = expire_request(call.request)
        if call.request and call.request.pending:
            break  # another process has just raised a new card for it
        if call.pending and _apply_decision(call):
            break
    return call


def start(call: OutsideCall, attempt: str) -> OutsideCall:
    """Hand the approval to one attempt, if the gate still lets the call start."""
    attempt, call = digest(attempt), refresh(call)
    if not call.allowed:
        raise Clash("not_approved", f"The request is {call.status}.")
    while not (call.started_at or call.barred):
        policy, verdict = _judge(call)
        with trail.action():
            call = _locked(call)
            if not (call.started_at or call.barred) and gate_inputs.policy(call) == policy:
                _begin(call, attempt, verdict)
                call.save(update_fields=["started_at", "attempt", "barred"])
    if call.barred:
        raise Clash("not_approved", call.barred)
    if call.attempt != attempt:
        raise Clash("already_consumed", "Another attempt has used this approval.")
    return call


@trail.action()
def report(call: OutsideCall, succeeded: bool, result: Any = None) -> OutsideCall:
    """Record how the agent says that the call went. It can say so once."""
    call = _locked(call)
    if not call.started_at:
        raise Clash("not_consumed", "The approval has not been consumed, so nothing has run.")
    if call.barred:  # it was erased while it ran, and its result may repeat what was erased
        result = None
    outcome = {"succeeded": succeeded, "result": result}
    if call.outcome is not None:
        if call.outcome != outcome:
            raise Clash("outcome_conflict", "Another outcome has already been reported.")
        return call
    call.outcome, call.reported_at = outcome, max(timezone.now(), call.started_at)
    call.save(update_fields=["outcome", "reported_at"])
    detail = {}
    if result is not None:
        shown = codec.shorten(mask_beside(call.arguments, result), limits.TRAIL_CHARACTERS)
        detail["result" if succeeded else "error"] = shown
    _record(
        call,
        call.program.actor,
        Action.CALL_FINISHED if succeeded else Action.CALL_FAILED,
        **detail,
    )
    return call


def withdraw(actor: Actor, call: OutsideCall, reason: str) -> OutsideCall:
    """Cancel it if it still waits. A decision that came first stands."""
    while (call := refresh(call)).pending:
        with trail.action():
            call = _locked(call)
            cancel_requests(actor, ApprovalRequest.objects.filter(pk=call.request_id or 0), reason)
            if call.pending and call.held:
                _deny(call, actor, reason, Status.CANCELLED)
                _save(call)
    return call


def withdraw_all(user: User, actor: Actor, **_: Any) -> None:
    for call in OutsideCall.objects.pending().filter(program=user).order_by("pk"):
        withdraw(actor, call, "The program was deactivated.")


def _judge(call: OutsideCall) -> tuple[Policy, Verdict]:
    """The verdict, and the policy that must still be in force when the verdict is committed."""
    policy = gate_inputs.policy(call)
    return policy, judge(gate_inputs.proposal(call), policy, gate_inputs.consent(call))


def _apply_decision(call: OutsideCall) -> bool:
    """Act on a settled card or a lifted halt. False if something else changed the call first."""
    request = call.request
    if request and request.edited is not None:
        call.arguments, call.edited = request.edited, True
    if request and not call.held:  # a call that is held has been this way before
        call.note_to_agent = f"{call.note_to_agent}\n{request.note_to_agent}".strip()
    policy, verdict = _judge(call)
    with trail.action():
        now = _locked(call)
        unmoved = now.pending and (now.request_id, now.held) == (call.request_id, call.held)
        if not unmoved or gate_inputs.policy(call) != policy:
            return False
        if request and request.status not in _YES and request.edited is None:
            _end(call, request.status, request.author, request.reason, request.settled_at)
        elif (call.held or not request) and call.deadline <= timezone.now():
            _deny(call, CLOCK, "A halt held this call until its deadline.", Status.EXPIRED)
        else:
            _apply_verdict(call, verdict)
        call.key = now.key  # which a later call may have taken over
        _save(call)
    return True


def _apply_verdict(call: OutsideCall, verdict: Verdict) -> None:
    request = call.request
    if isinstance(verdict, Deny):
        _deny(call, verdict.author, verdict.reason)
    elif isinstance(verdict, Hold):
        call.held = True
    elif isinstance(verdict, Start):
        # A yes dates from the click, however long the hub took to pass it on.
        at = request.settled_at if request and not call.held else None
        _end(call, Status.ALLOWED, verdict.author, request.reason if request else "", at)
        if call.starts_later and not request:
            # Otherwise an agent that never came back would hold a yes that the trail lacks.
            _record(call, verdict.author, Action.CALL_ALLOWED, **gate_inputs.facts(call))
    else:
        call.held = False
        call.request = raise_request(
            call.program.actor,
            _card(call, verdict),
            verdict.ruling,
            secrets=Secrets(),
            public_id=uuid.uuid4() if request else call.public_id,
            supersedes=request.public_id if request else None,
            story=str(call.public_id),
            team=call.team,
            requester=call.program,
            session=call.session,
            agent=call.agent,
            expires_at=call.deadline,
        )


def _card(call: OutsideCall, verdict: Ask) -> Card:
    card = claude_questions.card(call, verdict) or gate_inputs.card(call, verdict)
    card = replace(card, stops_turn=call.protocol == CLAUDE_CODE)
    if call.protocol == CLAUDE_CODE and not (call.grantable or verdict.ruling):
        # Version 0.1 took allow_session on a question or a plan. `read_scope` takes it from any
        # card that has a `scope`, and makes it allow_once if the card lists no `scopes`.
        return replace(card, scope=digest(call.tool))
    return card


def _begin(call: OutsideCall, attempt: str, verdict: Verdict) -> None:
    """Start the call, or bar it for good: no protocol lets an approval go back to pending."""
    now = timezone.now()
    if now >= call.start_by:
        raise Clash("approval_expired", "The approval has expired. Ask again.")
    if isinstance(verdict, Start):
        call.started_at, call.attempt = max(now, call.decided_at or now), attempt
        _record(call, verdict.author, Action.CALL_STARTED, **gate_inputs.facts(call), attempt=1)
    else:
        why = f"{verdict.note} Ask again." if isinstance(verdict, Ask) else verdict.reason
        call.barred = _masked(call, why.strip())
        author = verdict.author if isinstance(verdict, Deny) else _GATE
        _record(call, author, Action.CALL_DENIED, **gate_inputs.facts(call), reason=call.barred)


def _deny(call: OutsideCall, author: Actor, reason: str, status: str = Status.DENIED) -> None:
    _end(call, status, author, _masked(call, reason))
    _record(call, author, Action.CALL_DENIED, **gate_inputs.facts(call), reason=call.reason)


def _end(
    call: OutsideCall, status: str, author: Actor | None, reason: str, at: datetime | None = None
) -> None:
    call.status, call.reason = status, reason
    call.decided_by = codec.fields(author or _GATE)
    call.decided_at = max(at or timezone.now(), call.created_at)  # machines' clocks differ


def _save(call: OutsideCall) -> None:
    call.save()
    if not call.pending:
        decided.send(OutsideCall, call=call)


def _record(call: OutsideCall, actor: Actor, action: Action, **detail: Any) -> None:
    if call.request:
        detail["request"] = call.request.public_id
    trail.record(actor, action, **call.about, detail=detail)


def _locked(call: OutsideCall) -> OutsideCall:
    list(User.objects.select_for_update(no_key=True).filter(pk=call.program_id).values("pk"))
    rows = OutsideCall.objects.select_for_update(no_key=True, of=["self"])
    return rows.select_related("team", "program").get(pk=call.pk)


def _check_input(sent: Submission) -> None:
    if not 0 < len(sent.tool) <= 256 or not sent.tool.isprintable():
        raise Invalid("A tool's name must be 1 to 256 printable characters.")
    codec.check_input(sent.arguments, "The call's input")
    codec.check_input([sent.details, sent.agent_reason], "The call's context")


def _check_pace(program: User) -> None:
    calls = OutsideCall.objects.filter(program=program)
    minute = calls.filter(created_at__gt=timezone.now() - timedelta(minutes=1))
    if minute.count() >= CALLS_PER_MINUTE:
        raise TooMany(f"One program may propose {CALLS_PER_MINUTE} calls a minute.")
    if calls.pending().filter(deadline__gt=timezone.now()).count() >= MOST_PENDING:
        raise TooMany(f"One program may have {MOST_PENDING} calls waiting.")


def _session(program: User, name: str) -> str:
    """A username has no slash or colon, so this is never another program's key or a thread's."""
    fit = name if len(name) <= 200 and name.isprintable() else digest(name)
    return f"{program.username}/{fit}" if name else program.username


def _masked(call: OutsideCall, text: str) -> str:
    return codec.column_text(mask_beside(call.arguments, text))
