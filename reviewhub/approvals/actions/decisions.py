"""A person's click. The decision, its event and the wake-up commit together."""

from collections.abc import Iterable
from typing import Any

from reviewhub.accounts.access import require, role_in
from reviewhub.accounts.models import Role, User
from reviewhub.approvals.access import why_alone, why_not
from reviewhub.approvals.actions.grants import give_grant
from reviewhub.approvals.actions.requests import (
    expire_request,
    locked,
    require_pending,
    settle,
    summary,
)
from reviewhub.approvals.models import ApprovalRequest, Claim, Decision, RequestStatus
from reviewhub.audit import trail
from reviewhub.core import sql
from reviewhub.refusals import Conflict, Forbidden, Invalid, Refusal
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.schemas import check_against
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.gate.decisions import STATUS_AFTER, check_decision
from reviewhub.threads.waking import wake


def decide(
    user: User,
    request: ApprovalRequest,
    decision: Any,
    reason: Any = "",
    arguments: Any = None,
    answer: Any = None,
) -> ApprovalRequest:
    """Record a vote, and settle the request if that was the last one needed."""
    if request.overdue:
        expire_request(request)  # committed by itself, since the refusal below rolls back
    with trail.action():
        request = locked(request)
        if problem := why_not(request, user.pk, role_in(user, request.team), decision):
            raise Forbidden(problem)
        require_pending(request)
        check_decision(request, decision, reason, arguments, answer)
        secrets = request.thread.secrets if request.thread else Secrets()
        edited = None if arguments is None else _edit(request, decision, arguments, secrets)
        reason = codec.column_text(secrets.mask(reason)).strip()
        allows = STATUS_AFTER[decision] == RequestStatus.ALLOWED
        if allows and request.reason_needed and not reason:
            raise Invalid("A rule asks for a reason with this decision.")
        detail = {} if edited is None else {"arguments": secrets.mask(edited)}
        approvers = _vote(user, request, decision, reason, detail.get("arguments"))
        status = STATUS_AFTER[decision]
        if allows and request.approvals_needed > 1:
            if edited is not None:
                # The others must see the edit, so the runner asks again in this one's place.
                status = RequestStatus.CANCELLED
            elif len(approvers) < request.approvals_needed:
                detail = {**summary(request), "decision": decision, "reason": reason}
                trail.record(user.actor, Action.REQUEST_VOTED, **request.about, detail=detail)
                Claim.objects.filter(request=request, user=user).delete()  # their part is done
                return request
            detail["approvers"] = approvers
        if answer is not None:
            detail["answer"] = secrets.mask(answer)
        request.decision, request.reason = decision, reason
        request.answer, request.edited = answer, edited
        settle(request, status, user.actor, **detail)
        if decision == "allow_session":
            give_grant(user, request)
        if request.thread_id:
            wake(request.thread_id)
    return request


def decide_many(
    user: User, requests: Iterable[ApprovalRequest], decision: Any, reason: Any = ""
) -> dict[ApprovalRequest, Refusal | None]:
    """Decide each by itself, so that one refusal undoes no other. None marks a success."""
    if decision not in ("allow_once", "deny"):
        raise Invalid("Several requests at once can only be allowed once or denied.")
    outcomes: dict[ApprovalRequest, Refusal | None] = dict.fromkeys(requests)
    for request in outcomes:
        try:
            if problem := why_alone(request):
                require(user, request.team, Role.REVIEWER)
                raise Invalid(problem)
            decide(user, request, decision, reason)
        except Refusal as refusal:
            outcomes[request] = refusal
    return outcomes


def _edit(
    request: ApprovalRequest, decision: str, arguments: dict[str, Any], secrets: Secrets
) -> dict[str, Any] | None:
    """The arguments as edited, secrets restored; None if they are the card's own after all."""
    original = request.call.arguments if request.call else request.arguments
    edited: dict[str, Any] = secrets.restore(arguments, original)
    if codec.digest(edited) == codec.digest(original):
        return None
    for name in request.secret_arguments:
        secrets.add(name, edited.get(name))
    try:
        check_against(request.schema, edited, "The edited arguments")
    except Invalid as refusal:
        raise Invalid(secrets.mask(refusal.message)) from None
    if decision == "allow_session" and any(
        edited.get(name) != original.get(name) for name in request.scope_arguments
    ):
        raise Invalid(
            "This edit changes what the session grant would cover. Allow it once instead."
        )
    if request.thread and request.secret_arguments:
        request.thread.secret_values = secrets.pairs
        request.thread.save(update_fields=["secret_values"])
    return edited


def _vote(
    user: User, request: ApprovalRequest, decision: str, reason: str, arguments: Any
) -> list[str]:
    """Store the vote, and return whose votes count. Someone who allowed may change their mind."""
    votes = []
    if request.approvals_needed > 1:
        votes = list(request.decisions.select_related("user").order_by("pk"))
    vote = next((each for each in votes if each.user_id == user.pk), None)
    if vote is None:
        votes.append(vote := Decision(request=request, user=user))
    elif decision.startswith("allow") and arguments is None:
        raise Conflict("You have already allowed this request. It needs someone else as well.")
    vote.decision, vote.reason, vote.arguments = decision, reason, arguments
    if vote.pk:
        vote.save()
    else:
        sql.insert(vote)
    # An earlier yes counts only while its giver could still give it.
    return [
        each.user.username
        for each in votes
        if each is vote
        or not why_not(request, each.user_id, role_in(each.user, request.team), each.decision)
    ]
