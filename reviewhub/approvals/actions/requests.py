"""Raising a request, and the ways in which one ends."""

from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from reviewhub.approvals.models import ApprovalRequest, RequestStatus
from reviewhub.audit import trail
from reviewhub.refusals import Conflict, NotFound
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import CLOCK, Actor
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.gate.cards import Card, Routing
from reviewhub.runtime.gate.rules.ruling import Ruling
from reviewhub.threads.models import Thread
from reviewhub.threads.waking import wake

_WORDS = ("agent_reason", "note", "question")
_VALUES = ("arguments", "details", "options")
_OUTCOME = (
    "status",
    "settled_by",
    "settled_at",
    "decision",
    "reason",
    "note_to_agent",
    "stopped",
    "answer",
    "edited",
    "approvers",
)
# A click's time goes mostly into building its queries, so these name few columns.
_LOCKED_THREADS = Thread.objects.select_for_update(no_key=True).only(
    "public_id", "authors", "secret_values", "context"
)
_LOCKED_REQUESTS = (
    ApprovalRequest.objects.select_for_update(no_key=True, of=["self"])
    .select_related("team")
    .only(*_OUTCOME, "team", "expires_at", "chased", "chase_at", "escalated_at")
)


@trail.action(savepoint=False)
def raise_request(
    actor: Actor,
    card: Card,
    ruling: Ruling | None,
    *,
    secrets: Secrets,
    routing: Routing | None = None,
    **place: Any,
) -> ApprovalRequest:
    """Put a card before a team. `place` holds the request's other fields: whose, and where from.

    `routing` is for a card that no rule asked for.
    """
    routing = ruling.routing if ruling else routing or Routing()
    shown: dict[str, Any]
    shown = {name: list(v) if type(v) is tuple else v for name, v in vars(card).items()}
    shown |= {name: secrets.mask(shown[name]) for name in (*_WORDS, *_VALUES)}
    shown["risk"] = routing.risk or card.risk
    shown["schema"] = secrets.mask_schema(card.schema)
    shown |= {name: codec.column_text(shown[name]) for name in (*_WORDS, "tool", "node", "project")}
    request = ApprovalRequest(**shown, **place)
    request.story = request.story or str(request.public_id)
    if ruling:
        terms = ruling.terms
        request.rule = [ruling.author.id, ruling.author.name]
        request.approvals_needed, request.role_needed = terms.approvals, terms.role
        request.reason_needed = terms.needs_reason
        if terms.deadline:
            request.deadline = round(terms.deadline)
            due = request.created_at + timedelta(seconds=terms.deadline)
            request.expires_at = min(due, request.expires_at or due)
    request.priority, request.assigned = routing.priority, list(routing.assign)
    if routing.escalate_after:
        at = request.created_at + timedelta(seconds=routing.escalate_after)
        request.escalate_at = None if request.expires_at and request.expires_at <= at else at
    request.plan_chase()
    request.save(force_insert=True)
    trail.record(actor, Action.REQUEST_RAISED, **request.about, detail=_as_shown(request, shown))
    return request


def _as_shown(request: ApprovalRequest, card: dict[str, Any]) -> dict[str, Any]:
    """The whole card, so that the trail can show it after the request itself is gone."""
    detail = {
        **card,
        "scope": None,
        "keys": None,
        "takes_note": None,
        "stops_turn": None,
        "scopes": [{"id": each.id, "label": each.label} for each in request.offered_scopes],
        "schema": None if request.editable else request.schema,
        "requester": request.requester.username,
        "session": None if request.thread else request.session,
        "agent_version": request.agent_version,
        "scripted": request.scripted,
        "supersedes": request.supersedes,
        "rule": request.rule,
        "approvals_needed": request.approvals_needed,
        "role_needed": request.role_needed,
        "reason_needed": request.reason_needed,
        "expires_at": request.expires_at,
        "priority": None if request.priority == "normal" else request.priority,
        "assigned": request.assigned,
        "escalate_at": request.escalate_at,
    }
    return {name: value for name, value in detail.items() if value or name in _VALUES[:2]}


def locked(request: ApprovalRequest) -> ApprovalRequest:
    """The request as it stands, locked after its thread: the order that every writer keeps."""
    threads = list(_LOCKED_THREADS.filter(pk=request.thread_id)) if request.thread_id else []
    for fresh in _LOCKED_REQUESTS.filter(pk=request.pk):
        for name in fresh.get_deferred_fields():  # these never change
            setattr(fresh, name, getattr(request, name))
        fresh.thread = threads[0] if threads else None
        return fresh
    raise NotFound("This request has just been pruned.")


def require_pending(request: ApprovalRequest) -> None:
    if request.overdue:
        raise Conflict("The deadline of this request has passed.")
    if author := request.author:
        verb = "edited" if request.status == "cancelled" and request.edited else request.status
        raise Conflict(f"This request was already {verb} by {author.name}.")


def settle(request: ApprovalRequest, status: str, actor: Actor, **detail: Any) -> None:
    """End a locked, pending request. `detail` adds to its event, and is already masked."""
    request.status, request.settled_by = status, codec.fields(actor)
    request.settled_at = timezone.now()
    request.save(update_fields=_OUTCOME)
    detail = {**summary(request), "decision": request.decision, "reason": request.reason, **detail}
    trail.record(actor, Action(f"request.{status}"), **request.about, detail=detail)


def summary(request: ApprovalRequest) -> dict[str, Any]:
    waited = round((timezone.now() - request.created_at).total_seconds(), 3)
    return {"kind": request.kind, "source": request.source, "risk": request.risk, "waited": waited}


@trail.action()
def cancel_requests(actor: Actor, requests: QuerySet[ApprovalRequest], reason: str) -> None:
    """Withdraw those that are pending. The caller holds their thread's lock, if they have one."""
    pending = requests.filter(status=RequestStatus.PENDING).select_related("team", "thread")
    for request in pending.select_for_update(no_key=True, of=["self"]).order_by("pk"):
        request.reason = reason
        settle(request, RequestStatus.CANCELLED, actor)


@trail.action()
def expire_request(request: ApprovalRequest) -> ApprovalRequest:
    """Deny it in the clock's name, if it is still pending and past its deadline."""
    request = locked(request)
    if request.overdue:
        request.reason = "Nobody decided before the deadline."
        settle(request, RequestStatus.EXPIRED, CLOCK)
        if request.thread_id:
            wake(request.thread_id)
    return request
