"""What a batch of audit events means for the open pages."""

from collections.abc import Collection, Hashable, Iterator, Sequence

from django.urls import reverse

from reviewhub.approvals.models import ApprovalRequest
from reviewhub.audit.models import AuditEvent
from reviewhub.dashboard.display.text import plain
from reviewhub.dashboard.inbox import cards, queries
from reviewhub.dashboard.live.open_pages import Delivery, OpenPage, encode
from reviewhub.notifications.audience import told_in_open_tab
from reviewhub.runtime.basics.audit_actions import OF_CALLS, Action

# A larger card is announced without its HTML, and the pages that show it fetch it.
LARGEST_PUSHED = 48 * 1024
MOVED = encode("moved")
_REQUEST = "request:"
_OCCASIONS: dict[str, str | None] = {
    Action.REQUEST_RAISED: None,
    Action.REQUEST_REMINDED: "reminded",
    Action.REQUEST_ESCALATED: "escalated",
    Action.REQUEST_HANDED_OVER: "handed_over",
}


def touched_requests(events: Sequence[AuditEvent]) -> set[str]:
    """The ids of the requests whose cards these events change."""
    subjects = {event.subject for event in events}
    # A call's later events name the call alone; its request is found where it was raised.
    if calls := {event.call for event in events if event.action in OF_CALLS and event.call}:
        raised = AuditEvent.objects.filter(call__in=calls, action=Action.REQUEST_RAISED)
        subjects.update(raised.values_list("subject", flat=True))
    return {each.removeprefix(_REQUEST) for each in subjects if each.startswith(_REQUEST)}


def deliveries(
    ids: set[str], events: Sequence[AuditEvent], pages: Collection[OpenPage]
) -> Iterator[Delivery]:
    """Each card is rendered and encoded once for each audience, not for each socket."""
    teams = {team for page in pages for team in page.reader.roles}
    wanted = ApprovalRequest.objects.filter(public_id__in=ids, team__in=teams)
    counts: dict[int, int] = {}
    for card in cards.load_each(wanted):
        request = card.request
        if request.team_id not in counts:
            counts |= queries.pending_counts([request.team_id])
        facts = {
            "request": _summary(card),
            "stamp": card.stamp,
            "counts": {request.team_id: counts[request.team_id]},
        }
        messages: dict[Hashable, str] = {None: encode("card", **facts)}
        for page in pages:
            if request.team_id not in page.reader.roles:
                continue
            if request.for_starter and not _shows(page, request):
                continue
            audience = card.audience(page.reader) if _shows(page, request) else None
            if audience not in messages:
                html = card.render(page.reader)
                small = len(html) <= LARGEST_PUSHED
                messages[audience] = encode("card", **facts, html=html) if small else messages[None]
            yield page, messages[audience]
        if not request.for_starter:
            yield from _nudges(card, events, pages)


def _nudges(
    card: cards.Card, events: Sequence[AuditEvent], pages: Collection[OpenPage]
) -> Iterator[Delivery]:
    """What the browser shows as a notification, for the people who want to be told."""
    request = card.request
    listening = [page for page in pages if page.notifies and request.team_id in page.reader.roles]
    for event in events:
        if event.action not in _OCCASIONS or event.subject != f"{_REQUEST}{request.public_id}":
            continue
        told = told_in_open_tab(request, event.action, {page.reader.id for page in listening})
        message = encode("nudge", request={**_summary(card), "occasion": _OCCASIONS[event.action]})
        yield from ((page, message) for page in listening if page.reader.id in told)


def _shows(page: OpenPage, request: ApprovalRequest) -> bool:
    if page.thread:
        return request.thread is not None and request.thread.public_id == page.thread
    return page.cards


def _summary(card: cards.Card) -> dict[str, object]:
    request = card.request
    return {
        "id": str(request.public_id),
        "title": plain(f"{request.agent}: {card.title}"),
        "url": reverse("request", args=[request.public_id]),
        "agent": request.agent,
        "tool": request.tool,
        "risk": request.risk,
        "priority": request.priority,
        "assigned": request.assigned,
        "expires_at": request.expires_at and request.expires_at.isoformat(),
        "team": request.team.slug,
        "pending": request.pending,
    }
