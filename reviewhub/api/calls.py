"""One row for each call, for leads and auditors."""

from datetime import datetime
from typing import Any, Literal

from ninja import Query, Router
from pydantic import BaseModel, Field

from reviewhub.accounts.auditing import audited_teams
from reviewhub.api.approvals import ActorOut
from reviewhub.api.audit import TrailFilters
from reviewhub.api.common import Caller, Listing, Lookup, answers
from reviewhub.audit import query
from reviewhub.audit.calls import listing, table
from reviewhub.audit.models import CallRecord

router = Router(tags=["audit"])


class CallOut(BaseModel):
    id: str = Field(description="The `call` of its events.")
    at: datetime
    team: str
    thread: str | None
    agent: str
    tool: str | None
    risk: str | None = Field(description="Null where the trail does not record it.")
    requester: str | None
    on_behalf_of: str | None
    deciders: list[str]
    author: ActorOut | None = Field(description="Of the last verdict; null while it waits.")
    channel: str | None = Field(description="Through which a person last decided.")
    rule: str | None
    self_approved: bool
    outcome: Literal[
        "waiting", "denied", "expired", "cancelled", "allowed", "returned", "failed", "unknown"
    ]
    reused: bool = Field(
        description="It returned an earlier call's or a hook's result, and did not run."
    )


class CallListing(Listing[CallOut]):
    behind: int = Field(description="How many events the rows have yet to take in. Usually 0.")


class CallFilters(TrailFilters):
    risk: Lookup = ""
    person: Lookup = Field("", description="The requester, the one acted for, or a decider.")
    requester: Lookup = ""
    on_behalf_of: Lookup = ""
    decider: Lookup = ""
    author_kind: Lookup = ""
    channel: Lookup = ""
    rule: Lookup = Field("", description="Its name.")
    self_approved: bool | None = None


def _show(row: CallRecord) -> dict[str, Any]:
    optional = ("thread", "tool", "risk", "requester", "on_behalf_of", "channel", "rule")
    always = ("at", "team", "agent", "deciders", "self_approved", "outcome", "reused")
    return {
        "id": row.call,
        "author": row.author and vars(row.author),
        **{name: getattr(row, name) for name in always},
        **{name: getattr(row, name) or None for name in optional},
    }


@router.get("/calls", response=answers(CallListing))
def list_calls(request: Caller, filters: Query[CallFilters]) -> Any:
    teams = audited_teams(request.auth)
    query.check_filter_names(request.GET, CallFilters.model_fields)
    matching = listing.select(listing.CallFilters(**filters.chosen), teams)
    behind = table.catch_up()
    rows, cursor = query.page(matching, **filters.paging)
    return {"items": list(map(_show, rows)), "next": cursor and str(cursor), "behind": behind}
