"""The audit trail, for leads and auditors."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from ninja import Query, Router
from pydantic import AfterValidator, AwareDatetime, BaseModel, Field

from reviewhub.accounts import auditing
from reviewhub.api import common
from reviewhub.api.approvals import ActorOut
from reviewhub.api.common import Caller, Listing, Lookup, Paging, answers
from reviewhub.audit import integrity, query
from reviewhub.audit.models import AuditEvent
from reviewhub.refusals import Conflict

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
    hash: str


class IntegrityOut(BaseModel):
    status: Literal["intact", "broken", "checking"]
    verified_to: int
    broken_at: int | None
    checked_at: datetime | None
    problem: str | None


class TrailFilters(Paging):
    """What the lists of events and of calls have in common."""

    thread: Lookup = ""
    team: Lookup = ""
    agent: Lookup = ""
    tool: Lookup = ""
    outcome: Lookup = ""
    since: Moment | None = None
    until: Moment | None = None
    order: Literal["oldest", "newest"] = "oldest"

    @property
    def chosen(self) -> dict[str, Any]:
        return self.model_dump(exclude={"limit", "cursor", "cursor_hash", "order"})

    @property
    def paging(self) -> dict[str, Any]:
        newest_first = self.order == "newest"
        return {"cursor": self.position, "limit": self.limit, "newest_first": newest_first}


class EventFilters(TrailFilters):
    person: Lookup = ""
    actor_kind: Lookup = ""
    action: Lookup = ""
    call: Lookup = ""
    search: Lookup = ""
    cursor_hash: str = Field(
        "",
        pattern=r"^([0-9a-f]{64})?$",
        description="The hash of the event whose `seq` is the cursor. A mismatch is a 409.",
    )


def show_event(event: AuditEvent) -> dict[str, Any]:
    names = ("thread", "team", "subject", "call", "agent", "tool")
    return {
        "seq": event.seq,
        "at": event.at,
        "actor": vars(event.actor),
        "action": event.action,
        "hash": bytes(event.hash).hex(),
        "detail": None if event.erased else event.data,
        **{name: getattr(event, name) or None for name in names},
    }


@router.get("/audit", response=answers(Listing[EventOut]))
def list_events(request: Caller, filters: Query[EventFilters]) -> Any:
    teams = auditing.audited_teams(request.auth)
    query.check_filter_names(request.GET, EventFilters.model_fields)
    if filters.cursor_hash:
        _check_cursor(filters.position or 0, filters.cursor_hash)
    wanted = query.Filters(**filters.chosen)
    events, cursor = query.find(wanted, teams, **filters.paging, most_bytes=common.PAGE_BYTES)
    return {"items": [show_event(e) for e in events], "next": str(cursor) if cursor else None}


def _check_cursor(seq: int, hash: str) -> None:
    """A restored hub gives out its numbers again, so a cursor alone could skip events."""
    if not AuditEvent.objects.filter(seq=seq, hash=bytes.fromhex(hash)).exists():
        raise Conflict(
            f"This hub has no event {seq} with that hash. It may have been restored from a backup. "
            "Go back to an earlier event, or to cursor 0, and drop those whose hash you have."
        )


@router.get("/audit/integrity", response=answers(IntegrityOut))
def get_integrity(request: Caller) -> Any:
    auditing.audited_teams(request.auth)
    return _show_integrity()


@router.post("/audit/integrity", response=answers(IntegrityOut))
def check_integrity(request: Caller) -> Any:
    """Starts a full check. On a long trail the status is `checking` until it ends."""
    auditing.start_full_check(request.auth)
    return _show_integrity()


def _show_integrity() -> dict[str, Any]:
    state = integrity.fresh_state()
    names = ("status", "verified_to", "broken_at", "checked_at")
    return {name: getattr(state, name) for name in names} | {"problem": state.problem or None}
