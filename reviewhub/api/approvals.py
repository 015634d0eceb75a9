"""Requests, decisions and grants."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from reviewhub.api.common import Body, Caller, Listing, Lookup, Paging, answers, listing, page_of
from reviewhub.approvals import access, actions
from reviewhub.approvals.listing import LARGE_COLUMNS, following, in_view, ordered, searched
from reviewhub.approvals.models import ApprovalRequest, Grant
from reviewhub.core import sizes
from reviewhub.runtime.basics.actors import ActorKind
from reviewhub.runtime.gate.effects.kinds import KINDS

router = Router(tags=["approvals"])

Choice = Literal["allow_once", "allow_session", "deny", "answer"]
RequestStatus = Literal["pending", "allowed", "denied", "answered", "expired", "cancelled"]


class ActorOut(BaseModel):
    kind: ActorKind
    id: str
    name: str


class EffectOut(BaseModel):
    kind: str = Field(description=f"One of: {', '.join(KINDS)}.")
    target: str


class ScopeOut(BaseModel):
    id: str
    label: str


class RequestOut(BaseModel):
    id: UUID
    thread: str | None = Field(description="Null for an agent that runs elsewhere.")
    kind: Literal["approval", "question", "breakpoint", "unknown_outcome"]
    status: RequestStatus
    to: Literal["reviewers", "starter"] = Field(description="Who can decide it.")
    context: dict[str, Any] = Field(description="What its thread was started with.")
    tool: str | None
    arguments: dict[str, Any]
    details: Any
    question: str | None
    mode: str | None
    options: list[str]
    other: bool
    answer_schema: dict[str, Any] | None
    expires_at: datetime | None
    offers: list[Choice]
    effects: list[EffectOut] = Field(description="Empty if the tool's calls cannot be read.")
    scopes: list[ScopeOut] = Field(description="For allow_session, the recommended one first.")
    editable: bool
    approvals_needed: int
    risk: str | None
    note: str | None = Field(description="Why this is being asked.")
    agent: str
    agent_reason: str | None
    team: str
    created_at: datetime
    priority: Literal["low", "normal", "high", "urgent"]
    assigned: list[str] = Field(description="Usernames and groups. Empty for the whole team.")
    escalate_at: datetime | None
    escalated: bool
    takes_note: bool = Field(description="Whether an allow may carry a `note`.")
    can_stop: bool = Field(description="Whether a denial may carry `stop`.")
    decision: Choice | None
    reason: str | None
    answer: Any
    note_to_agent: str | None = Field(description="The `note` that went with the allow.")
    stopped: bool
    settled_by: ActorOut | None
    settled_at: datetime | None


class DecisionIn(Body):
    decision: Choice
    reason: str | None = None
    arguments: dict[str, Any] | None = Field(None, description="All of them, as they should run.")
    answer: Any = None
    scope: str | None = Field(None, description="With allow_session: the id of one of `scopes`.")
    note: str | None = Field(None, description="With an allow: words for the agent's model.")
    stop: bool | None = Field(None, description="With deny: cancel the thread as well.")


class GrantOut(BaseModel):
    id: UUID
    thread: str | None
    agent: str
    tool: str
    scope: dict[str, Any] = Field(description="The arguments that must be equal; empty for any.")
    effects: list[EffectOut] | None = Field(description="If it covers only these.")
    label: str
    granted_by: str
    created_at: datetime
    expires_at: datetime


class InThread(Paging):
    thread: Lookup = ""


class RequestFilters(InThread):
    status: RequestStatus | Literal[""] = ""
    agent: Lookup = ""
    tool: Lookup = ""
    view: Literal["mine", "allowable", "unclaimed", ""] = Field("", description="Pending only.")
    order: Literal["oldest", "urgency", ""] = ""
    search: Lookup = Field("", description="Words that must all be there, in any letter case.")


_OPTIONAL_TEXT = (
    "tool",
    "question",
    "mode",
    "risk",
    "note",
    "agent_reason",
    "decision",
    "reason",
    "note_to_agent",
)


def show_request(request: ApprovalRequest) -> dict[str, Any]:
    return {
        **{name: getattr(request, name, None) for name in RequestOut.model_fields},
        **{name: getattr(request, name) or None for name in _OPTIONAL_TEXT},
        "id": request.public_id,
        "thread": request.thread.public_id if request.thread else None,
        "to": "starter" if request.for_starter else "reviewers",
        "team": request.team.slug,
        "answer": request.thread.mask(request.answer) if request.thread else request.answer,
        "answer_schema": request.schema if request.mode == "form" else None,
        "scopes": [vars(each) for each in request.offered_scopes],
        "settled_by": vars(request.author) if request.author else None,
    }


def show_grant(grant: Grant) -> dict[str, Any]:
    return {
        "id": grant.public_id,
        "thread": grant.thread.public_id if grant.thread else None,
        "scope": grant.scope_values,
        "effects": grant.effects and [{"kind": k, "target": t} for k, t in grant.effects],
        "label": grant.covers,
        "granted_by": grant.granted_by.username,
        **{name: getattr(grant, name) for name in ("agent", "tool", "created_at", "expires_at")},
    }


@router.get("/requests", response=answers(Listing[RequestOut]))
def list_requests(request: Caller, filters: Query[RequestFilters]) -> Any:
    """Oldest first, unless `order` says otherwise. A question for a starter is listed to them."""
    wanted = {
        "status": filters.status,
        "thread__public_id": filters.thread,
        "agent": filters.agent,
        "tool": filters.tool,
    }
    requests = access.listed_for(request.auth).filter(**{k: v for k, v in wanted.items() if v})
    requests = searched(requests, filters.search)
    if filters.view:
        requests = in_view(requests, request.auth, filters.view)
    order, last = filters.order or "oldest", filters.position
    requests = ordered(requests, order) if last is None else following(requests, order, last)
    keys = list(requests.values_list("pk", flat=True)[: filters.limit + 1])
    joined = ApprovalRequest.objects.select_related("team", "thread")
    return page_of(sizes.read_in_batches(joined, keys, LARGE_COLUMNS), filters, show_request)


@router.get("/requests/{id}", response=answers(RequestOut))
def get_request(request: Caller, id: str) -> Any:
    return show_request(access.request_for(request.auth, id))


@router.post("/requests/{id}/decision", response=answers(RequestOut))
def decide(request: Caller, id: str, body: DecisionIn) -> Any:
    """409 names whoever settled it first. It stays pending if it needs more approvers."""
    user, asked = request.auth, access.request_for(request.auth, id)
    given = body.decision, body.reason or "", body.arguments, body.answer, body.scope
    return show_request(
        actions.decide(
            user, asked, *given, note=body.note or "", stop=bool(body.stop), channel="api"
        )
    )


@router.get("/grants", response=answers(Listing[GrantOut]))
def list_grants(request: Caller, filters: Query[InThread]) -> Any:
    """Those in force, oldest first."""
    grants = access.grants_for(request.auth) & Grant.objects.active()
    if filters.thread:
        grants = grants.filter(thread__public_id=filters.thread)
    return listing(grants.select_related("thread", "granted_by"), filters, show_grant)


@router.delete("/grants/{id}", response=answers(None, 204))
def revoke_grant(request: Caller, id: str) -> Any:
    actions.revoke_grant(request.auth, access.grant_for(request.auth, id))
    return Status(204, None)
