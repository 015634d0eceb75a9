"""What a batch of audit events means for the open pages."""

from collections.abc import Collection, Hashable, Iterator, Sequence

from django.urls import reverse

from reviewhub.accounts.models import Role
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.audit.models import AuditEvent
from reviewhub.dashboard.display.text import plain
from reviewhub.dashboard.inbox import cards, queries
from reviewhub.dashboard.live.open_pages import Delivery, OpenPage, encode
from reviewhub.runtime.basics.audit_actions import OF_CALLS, Action

# A larger card is announced without its HTML, and the pages that show it fetch it.
LARGEST_PUSHED = 48 * 1024
MOVED = encode("moved")
_REQUEST = "request:"
_OCCASIONS: dict[str, str] = {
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
    raised = {event.subject for event in events if event.action == Action.REQUEST_RAISED}
    wanted = ApprovalRequest.objects.filter(public_id__in=ids, team__in=teams).order_by("pk")
    loaded = cards.load(wanted)
    counts = queries.pending_counts({card.request.team_id for card in loaded})
    for card in loaded:
        request = card.request
        facts = {
            "request": _summary(card),
            "arrived": request.pending and f"{_REQUEST}{request.public_id}" in raised,
            "stamp": card.stamp,
            "counts": {request.team_id: counts[request.team_id]},
        }
        messages: dict[Hashable, str] = {None: encode("card", **facts)}
        for page in pages:
            if request.team_id not in page.reader.roles:
                continue
            audience = card.audience(page.reader) if _shows(page, request) else None
            if audience not in messages:
                html = card.render(page.reader)
                small = len(html) <= LARGEST_PUSHED
                messages[audience] = encode("card", **facts, html=html) if small else messages[None]
            yield page, messages[audience]
        yield from _nudges(card, events, pages)


def _nudges(
    card: cards.Card, events: Sequence[AuditEvent], pages: Collection[OpenPage]
) -> Iterator[Delivery]:
    """Reminders, escalations and hand-overs, each for the people whom it is meant for."""
    request = card.request
    for event in events:
        occasion = _OCCASIONS.get(event.action)
        if not occasion or event.subject != f"{_REQUEST}{request.public_id}":
            continue
        role = Role.LEAD if occasion == "escalated" else Role.REVIEWER
        only = None if occasion == "escalated" else card.claimant
        message = encode("nudge", request={**_summary(card), "occasion": occasion})
        for page in pages:
            if page.reader.holds(role, request.team_id) and (not only or only.pk == page.reader.id):
                yield page, message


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
        "team": request.team.slug,
        "pending": request.pending,
    }
