"""The list of sessions, one session's timeline, and the way there from a request."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from reviewhub.accounts.models import Role
from reviewhub.approvals.access import request_for
from reviewhub.approvals.models import ApprovalRequest, RequestStatus
from reviewhub.dashboard.pages import PageRequest, cursor, page, work_page
from reviewhub.dashboard.readers import reader_of
from reviewhub.dashboard.threads.search_form import Search
from reviewhub.dashboard.threads.sessions import listing
from reviewhub.dashboard.threads.sessions.timeline import Row, Session, as_cursor, from_cursor
from reviewhub.integrations.outside.chores import KEPT_FOR
from reviewhub.refusals import NotFound
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.obvious_secrets import mask
from reviewhub.threads.words import has_all

PAGE_SIZE = 50
_CALLS_BEFORE_A_REQUEST = 10
_LAST_CURSOR = 10**17


def _moment(request: PageRequest, name: str) -> datetime | None:
    microseconds = min(cursor(request, name), _LAST_CURSOR)
    return from_cursor(microseconds) if microseconds else None


@work_page
@require_safe
def sessions(request: PageRequest) -> HttpResponse:
    search, teams = Search(request.GET), reader_of(request.user).roles
    before = _moment(request, "before")
    found = [] if search.errors else listing.sessions(teams, search, before, PAGE_SIZE + 1)
    context = {
        "search": search,
        "filtered": search.in_use,
        "sessions": found[:PAGE_SIZE],
        "older": as_cursor(found[PAGE_SIZE - 1].last) if len(found) > PAGE_SIZE else None,
    }
    return render(request, "threads/sessions.html", context)


@page
@require_safe
def timeline(request: PageRequest) -> HttpResponse:
    reader, search = reader_of(request.user), Search(request.GET)
    session = Session(codec.column_text(request.GET.get("name", "")), reader.roles)
    newest = session.calls.order_by("pk").last() or session.requests.order_by("pk").last()
    if newest is None:
        raise NotFound(f"There is no session {session.name[:200]!r}.")

    def rows(limit: int, *, newest_first: bool = False, **when: datetime) -> list[Row]:
        found: Iterator[Row] = session.rows(newest_first=newest_first, **when)
        if search.words:
            found = (row for row in found if has_all(search.words, row.line.shown))
        return list(islice(found, limit))

    if start := _moment(request, "from"):
        shown = rows(PAGE_SIZE, gte=start)
    else:
        before = _moment(request, "before")
        shown = rows(PAGE_SIZE, newest_first=True, **({"lt": before} if before else {}))[::-1]
    earlier = shown and rows(1, newest_first=True, lt=shown[0].at)
    later = shown and rows(1, gt=shown[-1].at)
    waiting = session.requests.filter(status=RequestStatus.PENDING).order_by("pk")
    context = {
        "session": session,
        "newest": newest,
        "project": mask(newest.project),
        "title": listing.title_of(newest),
        "search": search,
        "rows": shown,
        "earlier": shown[0].cursor if earlier else None,
        "later": later[0].cursor if later else None,
        "waiting_elsewhere": waiting.exclude(story__in=[row.line.story for row in shown]).first(),
        "reads_trail": reader.holds(Role.LEAD, newest.team_id),
        "kept_days": KEPT_FOR.days,
    }
    return render(request, "threads/session.html", context)


@page
@require_safe
def of_request(request: PageRequest, request_id: UUID) -> HttpResponse:
    """A thread is its own session. Any other opens at the request's call."""
    asked = request_for(request.user, request_id)
    if asked.thread:
        return redirect("thread", asked.thread.public_id)
    return redirect(_address_of(asked))


def _address_of(asked: ApprovalRequest) -> str:
    session = Session(asked.session, [asked.team_id])
    at, query = session.time_of(asked), {"name": asked.session}
    # The newest page is the one that follows the session, so it is preferred if it has the call.
    if len(list(islice(session.rows(gt=at), PAGE_SIZE))) == PAGE_SIZE:
        leading = list(islice(session.rows(newest_first=True, lte=at), _CALLS_BEFORE_A_REQUEST))
        query["from"] = str(leading[-1].cursor)
    return reverse("session", query=query, fragment=f"call-{asked.story}")
