"""A thread's way to the hub's policy, reviewers and audit trail."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

from reviewhub.approvals.actions import cancel_requests, raise_request
from reviewhub.approvals.models import ApprovalRequest, EditPreview
from reviewhub.approvals.policy import policy_for, workspace
from reviewhub.audit import trail
from reviewhub.runtime.basics.actors import RUNNER, Actor
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.gate.cards import ASK_STARTER, Card, Request, Routing
from reviewhub.runtime.gate.edited_calls import EditedCall
from reviewhub.runtime.gate.judge import Policy
from reviewhub.runtime.gate.rules.ruling import Ruling
from reviewhub.runtime.storage.records import Call
from reviewhub.threads.store import ThreadStore


class ThreadDesk:
    """See `runtime.storage.store.Desk`."""

    def __init__(self, store: ThreadStore) -> None:
        self.store = store
        self.row = store.row
        self._place = workspace()

    def policy(self) -> Policy:
        row, requester = self.row, self.store.starter.username
        whose = row.team, row.agent, row.session, row.authors
        with self.store.guard():
            return policy_for(
                *whose, self._place, requester, row.context, self.store.thread.other_names
            )

    def ask(self, call: Call, card: Card, ruling: Ruling | None, story: Call) -> Request:
        row = self.row
        request = raise_request(
            RUNNER,
            card,
            ruling,
            routing=None if story is call else self._routing_of(story, card),
            secrets=self.store.thread.secrets,
            team=row.team,
            requester=self.store.starter,
            session=row.session,
            thread=row,
            call_id=call.id,
            story=str(story.id),
            supersedes=call.request.id if call.request else None,
            agent=row.agent,
            agent_version=row.agent_version,
            scripted=row.scripted,
        )
        return request.as_record()

    def _routing_of(self, around: Call, card: Card) -> Routing | None:
        """A question or `confirm` inside a tool goes where the tool's own card went."""
        if around.request is None or card.source == ASK_STARTER:
            return None
        first = ApprovalRequest.objects.filter(public_id=around.request.id).first()
        return first.routing.for_a_step(card.risk) if first else None

    def withdraw(self, call: Call, reason: str) -> None:
        cancel_requests(RUNNER, ApprovalRequest.objects.filter(call_id=call.id), reason)

    def edits_to_preview(self, call: Call) -> dict[int, dict[str, Any]]:
        assert call.request
        return self._unpreviewed_edits.pop(call.request.id, {})

    @cached_property
    def _unpreviewed_edits(self) -> dict[str, dict[int, dict[str, Any]]]:
        """By request, read once for all waiting calls. A later edit wakes the thread again."""
        rows = EditPreview.objects.filter(request__thread=self.row.pk, found__isnull=True)
        edits: dict[str, dict[int, dict[str, Any]]] = {}
        with self.store.guard():
            for request, pk, arguments in rows.values_list("request__public_id", "pk", "arguments"):
                edits.setdefault(str(request), {})[pk] = arguments
        return edits

    def show_edit(self, edit: int, found: EditedCall) -> None:
        EditPreview.objects.filter(pk=edit).update(found=asdict(found))

    def preview_seen(self, request: Request) -> EditedCall:
        with self.store.guard():
            seen = ApprovalRequest.objects.get(public_id=request.id).preview_of_edit()
        return EditedCall(**seen.found) if seen else EditedCall()

    def report(self, action: Action, call: Call, actor: Actor, detail: dict[str, Any]) -> None:
        detail = self.store.thread.secrets.mask(detail)
        if "arguments" in detail:
            detail = {**detail, "agent_version": self.row.agent_version}
        if call.request:
            detail = {**detail, "request": call.request.id}
        trail.record(actor, action, **self.store.about(call), detail=detail)
