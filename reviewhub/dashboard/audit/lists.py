"""The lists of calls and of events, and their exports."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date, timedelta
from typing import Any, TypeVar

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_GET, require_safe

from reviewhub.accounts import access, auditing
from reviewhub.accounts.models import User
from reviewhub.audit import export_selection, query, trail
from reviewhub.audit.calls import listing, summary, table
from reviewhub.audit.export_formats import FORMATS
from reviewhub.audit.models import AuditEvent, CallRecord
from reviewhub.core import spreadsheets
from reviewhub.core.downloads import download, in_chunks
from reviewhub.dashboard.audit.forms import CallFilterForm, EventFilterForm, FilterForm
from reviewhub.dashboard.audit.lines import Line
from reviewhub.dashboard.audit.proof import proof_for
from reviewhub.dashboard.pages import PageRequest, cursor, page
from reviewhub.refusals import Conflict, Invalid
from reviewhub.runtime.basics.audit_actions import OUTCOMES

Form = TypeVar("Form", bound=FilterForm)

PAGE_SIZE = 50
# The events' details are read to word their lines. A page ends early at this much of them.
_MOST_DETAIL_BYTES = 16 * 1024 * 1024
SEARCH_SECONDS = 3
SUGGESTED_PEOPLE = 200


@page
@require_safe
def calls(request: PageRequest) -> HttpResponse:
    teams = auditing.audited_teams(request.user)
    if _is_for_events(request):
        return redirect(f"{reverse('audit-events')}?{request.GET.urlencode()}")
    form, behind = form_for(request, CallFilterForm), table.catch_up()
    found: query.Page[CallRecord] = query.Page([], None)
    unrated = False
    if form.is_valid():
        filters, before = form.filters(), cursor(request, "before") or None
        matching, dated = listing.select(filters, teams), bool(filters.since or filters.until)
        found = query.page(matching, cursor=before, limit=PAGE_SIZE, by_time=dated)
        if filters.risk not in ("", listing.UNRECORDED):
            unrated = listing.select(replace(filters, risk=listing.UNRECORDED), teams).exists()
    context = {"calls": found.rows, "behind": behind, "unrated": unrated, "periods": _periods()}
    return _list(request, "audit/calls.html", form, found, context)


def _is_for_events(request: PageRequest) -> bool:
    """Version 0.1 listed events at this address, and links to it are in people's bookmarks."""
    only_theirs = EventFilterForm.base_fields.keys() - CallFilterForm.base_fields.keys()
    outcome = request.GET.get("outcome")
    return bool(only_theirs & request.GET.keys()) or outcome in OUTCOMES.keys() - summary.OUTCOMES


def _periods() -> list[tuple[str, date, date]]:
    today = timezone.localdate()
    month_end = today.replace(day=1) - timedelta(1)
    return [
        ("Today", today, today),
        ("This month", today.replace(day=1), today),
        ("Last month", month_end.replace(day=1), month_end),
    ]


@page
@require_safe
def events(request: PageRequest) -> HttpResponse:
    teams = auditing.audited_teams(request.user)
    form = form_for(request, EventFilterForm)
    found: query.Page[AuditEvent] = query.Page([], None)
    if form.is_valid():
        filters, before = form.filters(), cursor(request, "before") or None
        found = query.find(
            filters,
            teams,
            cursor=before,
            limit=PAGE_SIZE,
            by_time=filters.dated,
            seconds=SEARCH_SECONDS,
            most_bytes=_MOST_DETAIL_BYTES,
        )
    context = {
        "lines": list(map(Line, found.rows)),
        # A page of large events is short too, but goes on from the last one that it shows.
        "cut_short": found.next and found.next not in [event.seq for event in found.rows],
    }
    return _list(request, "audit/events.html", form, found, context)


@page
@require_GET
def export_calls(request: PageRequest) -> HttpResponseBase:
    teams = auditing.audited_teams(request.user)
    form = form_for(request, CallFilterForm)
    form.require_valid()
    if behind := table.catch_up():
        raise Conflict(f"The list of calls has {behind:,} events still to read. Try again shortly.")
    filters = form.filters()
    detail = {"of": "calls", "format": "csv", "filters": form.chosen()}
    auditing.note_export(request.user, filters.team, detail)
    chunks = in_chunks(listing.as_csv(listing.select(filters, teams)))
    return download(request, chunks, spreadsheets.CONTENT_TYPE, f"calls-{timezone.localdate()}.csv")


@page
@require_GET
def export_events(request: PageRequest) -> HttpResponseBase:
    teams = auditing.audited_teams(request.user)
    form, name = form_for(request, EventFilterForm), request.GET.get("format", "csv")
    if name not in FORMATS:
        raise Invalid(f"The format must be {' or '.join(FORMATS)}.")
    form.require_valid()
    filters, head = form.filters(), trail.head()
    auditing.note_export(request.user, filters.team, {"format": name, "filters": form.chosen()})
    chunks = FORMATS[name].chunks(export_selection.entries(filters, teams, head))
    filename = f"audit-{timezone.localdate()}.{name}"
    return download(request, chunks, FORMATS[name].content_type, filename)


def form_for(request: PageRequest, form: type[Form]) -> Form:
    teams = access.teams_audited_by(request.user).order_by("name")
    return form(request.GET, list(teams.values_list("slug", "name")))


def _list(
    request: PageRequest, template: str, form: FilterForm, found: Any, context: dict[str, Any]
) -> HttpResponse:
    context |= {
        "form": form,
        "proof": proof_for(request.user),
        "cursor": cursor(request, "before") or None,
        "next": found.next,
        "suggestions": _suggestions(request.user, found.rows),
    }
    return render(request, template, context, status=422 if form.errors else 200)


def _suggestions(user: User, rows: list[AuditEvent] | list[CallRecord]) -> dict[str, Iterable[str]]:
    accounts = User.objects.filter(memberships__team__in=access.teams_audited_by(user))
    names = accounts.filter(is_program=False).values_list("username", flat=True)
    return {
        "people": names.distinct().order_by("username")[:SUGGESTED_PEOPLE],
        "agents": sorted({row.agent for row in rows} - {""}),
        "tools": sorted({row.tool for row in rows} - {""}),
    }
