"""The audit trail, for leads."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from ninja import Query, Router
from pydantic import AfterValidator, AwareDatetime, BaseModel, Field

from reviewhub.accounts.auditing import events_for
from reviewhub.api.approvals import ActorOut
from reviewhub.api.common import Caller, Listing, Lookup, Paging, answers
from reviewhub.audit import query
from reviewhub.audit.models import AuditEvent

router = Router(tags=["audit"])


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("the time is out of range") from None


Moment = Annotated[AwareDatetime, AfterValidator(_in_utc)]


class EventOut(BaseModel):
    seq: int
    at: datetime
    actor: ActorOut
    action: str
    thread: str | None
    detail: dict[str, Any] | None = Field(description="Null once it has been erased.")
    team: str | None
    subject: str | None
    call: str | None
    agent: str | None
    tool: str | None


class EventFilters(Paging):
    thread: Lookup = ""
    team: Lookup = ""
    person: Lookup = ""
    actor_kind: Lookup = ""
    agent: Lookup = ""
    tool: Lookup = ""
    action: Lookup = ""
    outcome: Lookup = ""
    call: Lookup = ""
    search: Lookup = ""
    since: Moment | None = None
    until: Moment | None = None
    order: Literal["oldest", "newest"] = "oldest"


def show_event(event: AuditEvent) -> dict[str, Any]:
    names = ("thread", "team", "subject", "call", "agent", "tool")
    return {
        "seq": event.seq,
        "at": event.at,
        "actor": vars(event.actor),
        "action": event.action,
        "detail": None if event.erased else event.data,
        **{name: getattr(event, name) or None for name in names},
    }


@router.get("/audit", response=answers(Listing[EventOut]))
def list_events(request: Caller, filters: Query[EventFilters]) -> Any:
    wanted = query.Filters(**filters.model_dump(exclude={"limit", "cursor", "order"}))
    events, cursor = query.page(
        events_for(request.auth, wanted),
        cursor=filters.position,
        limit=filters.limit,
        newest_first=filters.order == "newest",
    )
    return {"items": [show_event(e) for e in events], "next": str(cursor) if cursor else None}
