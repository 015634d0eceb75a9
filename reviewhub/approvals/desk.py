"""The runtime's gate on the hub's tables, for one thread."""

from typing import Any

from reviewhub.accounts.models import User
from reviewhub.approvals.actions import cancel_requests, raise_request
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.approvals.policy import standing
from reviewhub.audit import trail
from reviewhub.core import sql
from reviewhub.runtime.basics.actors import RUNNER, Actor
from reviewhub.runtime.gate.cards import Card, Request, Terms
from reviewhub.runtime.gate.judge import Proposal, Ruling, Standing
from reviewhub.runtime.storage.records import Call
from reviewhub.threads.store import ThreadStore


class ThreadGate:
    """See `runtime.store.Gate`."""

    def __init__(self, store: ThreadStore) -> None:
        self.store = store
        self.row = store.row

    def standing(self, proposal: Proposal) -> Standing:
        row = self.row
        with self.store.guard():
            return standing(row.team, row.agent, row.session, proposal, row.authors)

    def ask(self, call: Call, card: Card, ruling: Ruling | None, story: Call) -> Request:
        row = self.row
        request = raise_request(
            RUNNER,
            card,
            ruling,
            secrets=self.store.thread.secrets,
            team=row.team,
            requester=sql.select(User, "id = %s", [row.starter_id])[0],
            session=row.session,
            thread=row,
            call_id=call.id,
            story=str(story.id),
            supersedes=call.request.id if call.request else None,
            agent=row.agent,
            agent_version=row.agent_version,
            scripted=row.scripted,
        )
        return _as_record(request)

    def withdraw(self, call: Call, reason: str) -> None:
        cancel_requests(RUNNER, ApprovalRequest.objects.filter(call_id=call.id), reason)

    def report(self, action: str, call: Call, actor: Actor, detail: dict[str, Any]) -> None:
        detail = self.store.thread.secrets.mask(detail)
        if "arguments" in detail:
            detail = {**detail, "agent_version": self.row.agent_version}
        if call.request:
            detail = {**detail, "request": call.request.id}
        trail.record(actor, action, **self.store.about(call), detail=detail)


def attach_requests(calls: list[Call]) -> None:
    """Give each of these ledger entries its newest request."""
    by_id = {call.id: call for call in calls}
    condition = f"call_id IN ({', '.join(['%s'] * len(calls))}) ORDER BY id"
    for request in sql.select(ApprovalRequest, condition, list(by_id)) if calls else ():
        by_id[request.call_id or 0].request = _as_record(request)


def _as_record(request: ApprovalRequest) -> Request:
    return Request(
        str(request.public_id),
        request.status,
        Terms(request.approvals_needed, request.role_needed, request.reason_needed),
        request.author,
        request.reason,
        request.answer,
        request.edited,
    )
