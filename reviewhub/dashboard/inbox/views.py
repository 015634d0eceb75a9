from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from reviewhub.accounts.models import Team
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.audit import trail
from reviewhub.dashboard.inbox import cards, queries
from reviewhub.dashboard.pages import PageRequest, cursor, is_partial, page
from reviewhub.dashboard.readers import Reader, reader_of
from reviewhub.refusals import Invalid, NotFound

MOST_AT_ONCE = 100
_FILTERS = {name: name for name in ("agent", "tool", "risk", "session")} | {"team": "team__slug"}


@dataclass(frozen=True)
class Select:
    name: str
    any: str
    options: list[str]
    value: str


@page
@require_safe
def inbox(request: PageRequest) -> HttpResponse:
    reader = reader_of(request.user)
    filters = {name: value for name in _FILTERS if (value := request.GET.get(name, ""))}
    after = cursor(request, "after")
    if "\x00" in "".join(filters.values()):
        raise Invalid("A filter cannot hold a NUL character.")
    stamp = trail.head().seq
    matching = queries.pending().filter(
        team__in=reader.roles,
        pk__gt=after,
        **{_FILTERS[name]: value for name, value in filters.items()},
    )
    ids = list(matching.values_list("pk", flat=True)[: queries.PAGE_SIZE + 1])
    shown = ids[: queries.PAGE_SIZE]
    groups: dict[str | int, list[str]] = {}
    for card in cards.load(ApprovalRequest.objects.filter(pk__in=shown).order_by("pk"), stamp):
        groups.setdefault(card.session_key or card.request.pk, []).append(card.render(reader))
    context: dict[str, Any] = {
        "groups": list(groups.values()),
        "stamp": stamp,
        "page_size": queries.PAGE_SIZE,
        "after": after,
        "last": shown[-1] if shown else None,
        "more": len(ids) > len(shown),
    }
    if is_partial(request):
        return render(request, "inbox/list.html", context)
    context |= {"reader": reader, "filters": filters, "selects": _selects(reader, filters)}
    return render(request, "inbox/inbox.html", context)


def _selects(reader: Reader, filters: dict[str, str]) -> list[Select]:
    found = queries.filter_options(reader.roles)
    offered: list[tuple[str, str, Iterable[str]]] = [
        ("agent", "All agents", sorted(found["agent"])),
        ("tool", "All tools", sorted(found["tool"])),
        ("risk", "Any risk", ["high", "medium", "low"]),
    ]
    if len(reader.roles) > 1:
        teams = Team.objects.filter(pk__in=reader.roles).values_list("slug", flat=True)
        offered.append(("team", "All teams", teams))
    selects = []
    for name, label, options in offered:
        value = filters.get(name, "")
        listed = [option for option in dict.fromkeys([*options, value]) if option]
        selects.append(Select(name, label, listed, value))
    return selects


@page
@require_safe
def request_page(request: PageRequest, request_id: UUID) -> HttpResponse:
    reader = reader_of(request.user)
    card = _card(reader, request_id)
    return render(request, "inbox/request.html", {"card": card, "html": card.render(reader)})


@page
@require_safe
def some_cards(request: PageRequest) -> HttpResponse:
    """The cards that a page already shows, as they are now."""
    reader = reader_of(request.user)
    loaded = cards.load(cards.visible_to(reader).filter(public_id__in=ids_in(request.GET)))
    return HttpResponse(cards.render_all(loaded, reader))


def ids_in(data: QueryDict) -> list[UUID]:
    ids = data.getlist("id")
    if len(ids) > MOST_AT_ONCE:
        raise Invalid(f"Choose at most {MOST_AT_ONCE} requests at once.")
    try:
        return [UUID(each) for each in ids]
    except ValueError:
        raise Invalid("That is not the id of a request.") from None


def changed_card(request: PageRequest, request_id: UUID) -> HttpResponse:
    """The reply to a successful POST: the updated card, or a redirect to its page."""
    if not is_partial(request):
        return redirect("request", request_id)
    reader = reader_of(request.user)
    return HttpResponse(_card(reader, request_id).render(reader))


def _card(reader: Reader, request_id: UUID) -> cards.Card:
    loaded = cards.load(cards.visible_to(reader).filter(public_id=request_id))
    if not loaded:
        raise NotFound("There is no such request in your teams.")
    return loaded[0]
