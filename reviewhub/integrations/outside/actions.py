"""An outside call from its proposal to its outcome.

Locks go program, call, request. The first makes a program's limits exact, and keeps its
deactivation from crossing a new call.
"""

import uuid
from dataclasses import dataclass, field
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
from reviewhub.integrations.outside import access, gate
from reviewhub.integrations.outside.masking import mask_beside
from reviewhub.integrations.outside.models import OutsideCall, digest
from reviewhub.integrations.outside.refusals import Clash, key_reused
from reviewhub.refusals import Invalid, TooMany
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import CLOCK, Actor
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.gate.judge import Verdict, judge

CALLS_PER_MINUTE = 6000
MOST_PENDING = 2000
LONGEST_WAIT = timedelta(days=7)
_TRAIL_CHARACTERS = 4000
_GATE = Actor("system", "gate", "the gate")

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


@trail.action()
def propose(program: User, sent: Submission, *, afresh: bool = False) -> tuple[OutsideCall, bool]:
    """Put a call to the gate, or find it again by its key. True if it is new.

    With `afresh`, a key finds only the same call while it waits; anything else is a new one.
    """
    team = access.team_of(action_helpers.locked(program))
    if known := access.call_by_key(program, sent.protocol, sent.key):
        same = known.fingerprint == sent.fingerprint
        if same and (known.pending or not afresh):
            return review(known), False
        if not afresh:
            raise key_reused()
        OutsideCall.objects.filter(pk=known.pk).update(key=None)
    _check(program, sent)
    call = OutsideCall(
        team=team,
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
        grantable=bool(sent.session),
    )
    call.deadline = call.created_at + min(timedelta(seconds=sent.seconds), LONGEST_WAIT)
    _follow(call, judge(gate.proposal(call), gate.standing_of(call)))
    if call.request and call.request.expires_at:
        call.deadline = call.request.expires_at  # a rule may have shortened it
    _save(call)
    return call, True


def review(call: OutsideCall) -> OutsideCall:
    """Bring a waiting call up to date with its card, the halts and the clock."""
    if not call.pending:
        return call
    # Every poll comes this way, so the usual answers take one light query and no lock.
    row = OutsideCall.objects.filter(pk=call.pk)
    status, held, card, until = row.values_list(
        "status", "held", "request__status", "request__expires_at"
    )[0]
    if card == Status.PENDING and until and until > timezone.now():
        return call
    if status != Status.PENDING or (held and not row.due().exists()):
        return row.get()
    with trail.action():
        call = _locked(call)
        if call.pending:
            _advance(call)
            _save(call)
    return call


def start(call: OutsideCall, attempt: str) -> OutsideCall:
    """Hand the approval to one attempt, after a last look at rules, grants and halts."""
    attempt = digest(attempt)
    call = review(call)
    with trail.action():
        call = _locked(call)
        if not call.allowed:
            raise Clash("not_approved", f"The request is {call.status}.")
        if call.started_at and call.attempt != attempt:
            raise Clash("already_consumed", "Another attempt has used this approval.")
        if not call.started_at and not call.barred:
            _begin(call, attempt)
    if call.barred:  # raised out here, so that the denial's event is kept
        raise Clash("not_approved", call.barred)
    return call


@trail.action()
def report(call: OutsideCall, succeeded: bool, result: Any = None) -> OutsideCall:
    """Record how the agent says that the call went. It can say so once."""
    call = _locked(call)
    if not call.started_at:
        raise Clash("not_consumed", "The approval has not been consumed, so nothing has run.")
    outcome = {"succeeded": succeeded, "result": result}
    if call.outcome is not None:
        if call.outcome != outcome:
            raise Clash("outcome_conflict", "Another outcome has already been reported.")
        return call
    call.outcome, call.reported_at = outcome, max(timezone.now(), call.started_at)
    call.save(update_fields=["outcome", "reported_at"])
    detail = {}
    if result is not None:
        shown = codec.shorten(mask_beside(call.arguments, result), _TRAIL_CHARACTERS)
        detail["result" if succeeded else "error"] = shown
    _record(
        call,
        call.program.actor,
        Action.CALL_FINISHED if succeeded else Action.CALL_FAILED,
        **detail,
    )
    return call


@trail.action()
def withdraw(actor: Actor, call: OutsideCall, reason: str) -> OutsideCall:
    """Cancel it if it still waits. A decision that came first stands."""
    call = _locked(call)
    while call.pending:  # twice at most, if bringing it up to date raises another card
        cancel_requests(actor, ApprovalRequest.objects.filter(pk=call.request_id or 0), reason)
        _advance(call)
        if call.pending and call.held:
            _deny(call, actor, reason, Status.CANCELLED)
        if not call.pending:
            _save(call)
    return call


def withdraw_all(user: User, actor: Actor, **_: Any) -> None:
    for call in OutsideCall.objects.pending().filter(program=user).order_by("pk"):
        withdraw(actor, call, "The program was deactivated.")


def _advance(call: OutsideCall) -> None:
    request = ApprovalRequest.objects.filter(pk=call.request_id or 0).first()
    if request and request.overdue:
        request = expire_request(request)
    if request and request.pending:
        return
    call.request = request
    if request and request.status != Status.ALLOWED and request.edited is None:
        _end(call, request.status, request.author, request.reason, request.settled_at)
    elif (call.held or not request) and call.deadline <= timezone.now():
        _deny(call, CLOCK, "A halt held this call until its deadline.", Status.EXPIRED)
    else:
        _follow(call, _look_again(call, request))


def _look_again(call: OutsideCall, request: ApprovalRequest | None) -> Verdict:
    if request is None:
        return judge(gate.proposal(call), gate.standing_of(call))
    if request.edited is not None:
        call.arguments, call.edited = request.edited, True
    standing, allowed_by = gate.standing_of(call), request.author
    if request.edited is not None:
        ruling = standing.ruling
        rule = [ruling.author.id, ruling.author.name] if ruling and ruling.effect == "ask" else None
        # Other approvers have yet to see the edit, or it has met a rule that the card did not.
        if request.status != Status.ALLOWED or rule not in (None, request.rule):
            allowed_by = None
    return judge(gate.proposal(call), standing, allowed_by=allowed_by, ask=True)


def _follow(call: OutsideCall, verdict: Verdict) -> None:
    request = call.request
    if verdict.effect == "deny":
        _deny(call, verdict.author or _GATE, verdict.reason)
    elif verdict.effect == "hold":
        call.held = True
    elif verdict.effect == "allow":
        # A yes dates from the click, however long the hub took to pass it on.
        at = request.settled_at if request and not call.held else None
        _end(call, Status.ALLOWED, verdict.author, request.reason if request else "", at)
        if call.starts_later and not request:
            # Otherwise an agent that never came back would hold a yes that the trail lacks.
            _record(call, verdict.author or _GATE, Action.CALL_ALLOWED, **gate.facts(call))
    else:
        call.held = False
        call.request = raise_request(
            call.program.actor,
            gate.card(call, verdict),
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


def _begin(call: OutsideCall, attempt: str) -> None:
    now = timezone.now()
    if now >= call.start_by:
        raise Clash("approval_expired", "The approval has expired. Ask again.")
    assert call.decided_at and call.author
    # What no card showed is judged afresh, so that it stops with the rule that allowed it.
    allowed_by = None if call.author.kind == "rule" else call.author
    verdict = judge(gate.proposal(call), gate.standing_of(call), allowed_by=allowed_by)
    if verdict.effect == "allow":
        call.started_at, call.attempt = max(now, call.decided_at), attempt
        _record(
            call, verdict.author or call.author, Action.CALL_STARTED, **gate.facts(call), attempt=1
        )
    else:
        call.barred = _words(call, verdict.reason) or "The rules have changed. Ask again."
        author = verdict.author if verdict.effect != "hold" else None
        _record(call, author or _GATE, Action.CALL_DENIED, **gate.facts(call), reason=call.barred)
    call.save(update_fields=["started_at", "attempt", "barred"])


def _deny(call: OutsideCall, author: Actor, reason: str, status: str = Status.DENIED) -> None:
    _end(call, status, author, _words(call, reason))
    _record(call, author, Action.CALL_DENIED, **gate.facts(call), reason=call.reason)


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


def _record(call: OutsideCall, actor: Actor, action: str, **detail: Any) -> None:
    if call.request:
        detail["request"] = call.request.public_id
    trail.record(actor, action, **call.about, detail=detail)


def _locked(call: OutsideCall) -> OutsideCall:
    list(User.objects.select_for_update(no_key=True).filter(pk=call.program_id).values("pk"))
    rows = OutsideCall.objects.select_for_update(no_key=True, of=["self"])
    return rows.select_related("team", "program").get(pk=call.pk)


def _check(program: User, sent: Submission) -> None:
    if not 0 < len(sent.tool) <= 256 or not sent.tool.isprintable():
        raise Invalid("A tool's name must be 1 to 256 printable characters.")
    codec.check_input(sent.arguments, "The call's input")
    codec.check_input([sent.details, sent.agent_reason], "The call's context")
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


def _words(call: OutsideCall, text: str) -> str:
    return codec.column_text(mask_beside(call.arguments, text))
