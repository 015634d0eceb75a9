from typing import Any
from uuid import UUID

from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from reviewhub.audit import trail
from reviewhub.dashboard.inbox import cards, evidence, rows
from reviewhub.dashboard.inbox.selection import ORDERS, Selection
from reviewhub.dashboard.pages import PageRequest, cursor, is_partial, page, work_page
from reviewhub.dashboard.readers import Reader, reader_of
from reviewhub.refusals import Invalid, NotFound

PAGE_SIZE = 50
MOST_AT_ONCE = 100


@work_page
@require_safe
def inbox(request: PageRequest) -> HttpResponse:
    """The list. The page's script fetches the open request from `request_page`."""
    reader = reader_of(request.user)
    selection = Selection(request.user, reader, request.GET)
    # The order of urgency changes as requests arrive, so a page is a position, not a cursor.
    skipped = cursor(request, "skip")
    stamp = trail.head().seq
    found = rows.load(selection.requests()[skipped : skipped + PAGE_SIZE + 1], reader)
    shown = found[:PAGE_SIZE]
    context: dict[str, Any] = {
        "selection": selection,
        "orders": ORDERS,
        "groups": rows.by_session(shown) if selection.grouped else [shown],
        "empty": not shown,
        "stamp": stamp,
        "skipped": skipped,
        "earlier": max(skipped - PAGE_SIZE, 0) or None,
        "later": skipped + PAGE_SIZE if len(found) > PAGE_SIZE else None,
    }
    return render(request, f"inbox/{'news' if is_partial(request) else 'inbox'}.html", context)


@page
@require_safe
def request_page(request: PageRequest, request_id: UUID) -> HttpResponse:
    """A card with its evidence: as a page of its own, or for the inbox to show beside its list."""
    reader = reader_of(request.user)
    card = _card(reader, request_id)
    context = {"card": card, "html": card.render(reader), "evidence": evidence.about(card.request)}
    return render(request, f"inbox/{'opened' if is_partial(request) else 'request'}.html", context)


@page
@require_safe
def some_cards(request: PageRequest) -> HttpResponse:
    """The cards that a page already shows, as they are now."""
    reader = reader_of(request.user)
    loaded = cards.load_each(cards.visible_to(reader).filter(public_id__in=ids_in(request.GET)))
    return HttpResponse(cards.render_all(loaded, reader))


@page
@require_safe
def some_rows(request: PageRequest) -> HttpResponse:
    """The rows that an inbox still shows though they have left its list, as they are now."""
    reader = reader_of(request.user)
    found = rows.load(cards.visible_to(reader).filter(public_id__in=ids_in(request.GET)), reader)
    return render(request, "inbox/rows.html", {"group": found})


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
