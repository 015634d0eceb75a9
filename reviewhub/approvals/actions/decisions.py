"""A person's click. The decision, its event and the wake-up commit together."""

from collections.abc import Iterable
from typing import Any

from reviewhub.accounts.access import require, role_in
from reviewhub.accounts.models import Role, User
from reviewhub.approvals.access import (
    counts_as_starter,
    is_barred_as_starter,
    why_not,
    why_not_in_bulk,
)
from reviewhub.approvals.actions.grants import give_grant
from reviewhub.approvals.actions.requests import (
    expire_request,
    locked,
    require_pending,
    settle,
    summary,
)
from reviewhub.approvals.models import ApprovalRequest, Claim, Decision, Kind, RequestStatus
from reviewhub.approvals.signals import denied_with_stop
from reviewhub.audit import trail
from reviewhub.refusals import Forbidden, Invalid, Refusal
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.gate.cards import Approver
from reviewhub.runtime.gate.decisions import (
    check_decision,
    check_stop,
    count_vote,
    is_blank,
    joined_notes,
    read_edit,
    read_note,
    read_scope,
)
from reviewhub.runtime.gate.scopes import Scope
from reviewhub.threads.waking import wake


def decide(
    user: User,
    request: ApprovalRequest,
    decision: Any,
    reason: Any = "",
    arguments: Any = None,
    answer: Any = None,
    scope: Any = None,
    *,
    note: Any = "",
    stop: bool = False,
    channel: str = "",
) -> ApprovalRequest:
    """Record a vote, and settle the request if that was the last one needed.

    `note` goes to the agent with an allow. `stop` ends the agent's work with a denial.
    `channel` tells the trail how the decision came: one of `audit.calls.summary.CHANNELS`.
    """
    if request.overdue:
        expire_request(request)  # committed by itself, since the refusal below rolls back
    with trail.action():
        request = locked(request)
        role = role_in(user, request.team)
        if problem := why_not(request, user.pk, role, decision):
            raise Forbidden(problem)
        require_pending(request)
        decision, chosen = read_scope(request, decision, scope)
        check_decision(request, request.terms, decision, reason, arguments, answer)
        check_stop(decision, stop, can_stop=request.can_stop)
        note = read_note(request, decision, reason, note)
        secrets = request.thread.secrets if request.thread else Secrets()
        edited = edited_arguments(request, chosen, arguments, secrets)
        reason, note = (codec.column_text(secrets.mask(each)).strip() for each in (reason, note))
        voter = Approver(user.username, str(role), not is_blank(reason))
        status, approvers = count_vote(
            request.terms, _earlier_approvers(request), voter, decision, edited=edited is not None
        )
        detail: dict[str, Any] = {} if edited is None else {"arguments": request.mask_edit(edited)}
        vote = {"decision": decision, "reason": reason, "note": note}
        _store_vote(user, request, arguments=detail.get("arguments"), **vote)
        is_yes = decision != "deny" and request.kind != Kind.QUESTION
        facts = {"note": note, "stop": stop, "channel": channel}
        facts["self_approved"] = is_yes and counts_as_starter(request, user.pk)
        detail |= {name: value for name, value in facts.items() if value}
        if status == RequestStatus.PENDING:
            detail = {**summary(request), "decision": decision, "reason": reason, **detail}
            trail.record(user.actor, Action.REQUEST_VOTED, **request.about, detail=detail)
            Claim.objects.filter(request=request, user=user).delete()  # their part is done
            return request
        if request.approvals_needed > 1 and decision.startswith("allow"):
            detail["approvers"] = [each.name for each in approvers or (voter,)]
        if answer is not None:
            detail["answer"] = secrets.mask(answer)
        request.decision, request.reason = decision, reason
        request.answer, request.edited = answer, edited
        request.note_to_agent, request.stopped = note, stop
        if request.approvals_needed > 1 and decision.startswith("allow"):
            notes = request.decisions.order_by("pk").values_list("user__username", "note")
            request.note_to_agent = joined_notes(list(notes))
        if decision == "answer" and (request.for_starter or is_barred_as_starter(request, user.pk)):
            approvers = ()  # they may answer, but it must not pass for an approval under a rule
        request.approvers = [codec.fields(each) for each in approvers]
        settle(request, status, user.actor, **detail)
        if chosen:
            give_grant(user, request, chosen)
        if request.thread_id and stop:
            denied_with_stop.send(ApprovalRequest, user=user, request=request)
        elif request.thread_id:
            wake(request.thread_id, decided=True)
    return request


def decide_many(
    user: User,
    requests: Iterable[ApprovalRequest],
    decision: Any,
    reason: Any = "",
    *,
    note: Any = "",
    channel: str = "",
) -> dict[ApprovalRequest, Refusal | None]:
    """Decide each by itself, so that one refusal undoes no other. None marks a success."""
    if decision not in ("allow_once", "deny"):
        raise Invalid("Several requests at once can only be allowed once or denied.")
    outcomes: dict[ApprovalRequest, Refusal | None] = dict.fromkeys(requests)
    for request in outcomes:
        try:
            if problem := why_not_in_bulk(request):
                require(user, request.team, Role.REVIEWER)
                raise Invalid(problem)
            decide(user, request, decision, reason, note=note, channel=channel)
        except Refusal as refusal:
            outcomes[request] = refusal
    return outcomes


def edited_arguments(
    request: ApprovalRequest, scope: Scope | None, arguments: Any, secrets: Secrets
) -> dict[str, Any] | None:
    """With their secrets put back. None if there is no edit, or it changes nothing."""
    if arguments is None:
        return None
    original = request.call.arguments if request.call else request.arguments
    edited = read_edit(request, scope, arguments, original, secrets)
    if edited is not None and request.thread and request.secret_arguments:
        request.thread.secret_values = secrets.pairs  # the edit may have added one
        request.thread.save(update_fields=["secret_values"])
    return edited


def _earlier_approvers(request: ApprovalRequest) -> list[Approver]:
    """An earlier yes counts only while its giver could still give it."""
    if request.approvals_needed == 1:
        return []
    votes = request.decisions.select_related("user").order_by("pk")
    return [
        Approver(vote.user.username, str(role), not is_blank(vote.reason))
        for vote in votes
        if not why_not(
            request, vote.user_id, role := role_in(vote.user, request.team), "allow_once"
        )
    ]


def _store_vote(user: User, request: ApprovalRequest, **vote: Any) -> None:
    """One of several approvers may change their mind, which replaces their vote."""
    if request.approvals_needed == 1 or not request.decisions.filter(user=user).update(**vote):
        Decision.objects.create(request=request, user=user, **vote)
