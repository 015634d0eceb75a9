"""The list of threads, with its search and filters."""

from collections.abc import Collection

from django.db import connection
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from reviewhub.accounts.models import User
from reviewhub.dashboard.pages import PageRequest, one_page, work_page
from reviewhub.dashboard.readers import reader_of
from reviewhub.dashboard.threads.search_form import Search
from reviewhub.dashboard.threads.thread_page import title_of
from reviewhub.runner.catalog import catalog
from reviewhub.runtime.basics import codec
from reviewhub.threads.models import Status, Thread, ThreadQuerySet
from reviewhub.threads.words import fold

PAGE_SIZE = 50
_FILTERS = ("prefix", "agent", "status", "starter")


@work_page
@require_safe
def threads(request: PageRequest) -> HttpResponse:
    wanted = {name: codec.column_text(request.GET.get(name, "").strip()) for name in _FILTERS}
    search = Search(request.GET)
    matching = _searched(_newest_first(reader_of(request.user).roles, wanted), search)
    # Names are fetched afterwards: with joins, a planner may sort every thread to find fifty.
    shown, older = one_page(request, matching.prefetch_related("team", "starter"), PAGE_SIZE)
    context = {
        "threads": [(thread, title_of(thread)) for thread in shown],
        "older": older,
        "several_teams": len({thread.team_id for thread in shown}) > 1,
        "wanted": wanted,
        "search": search,
        "filtered": search.in_use or any(wanted.values()),
        "agents": sorted(
            {*catalog().agents, *catalog().toolboxes, *(t.agent for t in shown), wanted["agent"]}
            - {""}
        ),
        "statuses": Status.choices,
    }
    return render(request, "threads/threads.html", context)


def _searched(matching: ThreadQuerySet, search: Search) -> ThreadQuerySet:
    if search.errors:
        return matching.none()
    days = {"created_at__gte": search.start, "created_at__lt": search.end}
    matching = matching.filter(**{lookup: moment for lookup, moment in days.items() if moment})
    return matching.with_words(search.words, or_id=True)


def _accounts_named(name: str) -> list[int]:
    accounts = User.objects.values_list("pk", "username")
    return [pk for pk, username in accounts if fold(username) == fold(name)]


def _newest_first(teams: Collection[int], wanted: dict[str, str]) -> ThreadQuerySet:
    # Each of these columns has an index that goes on to the primary key.
    among: dict[str, Collection[object]] = {
        **({"starter_id": _accounts_named(wanted["starter"])} if wanted["starter"] else {}),
        **{name: [wanted[name]] for name in ("agent", "status") if wanted[name]},
        "team_id": teams,
    }
    matching, order = Thread.objects.with_prefix(wanted["prefix"]), ["-pk"]
    for column, values in among.items():
        if len(values) == 1 and len(order) == 1 and connection.vendor == "postgresql":
            # A range of one value makes PostgreSQL use the column's index. With `=` it would scan
            # the primary key, and read most threads to reach those of an agent no longer used.
            (value,) = values
            matching = matching.filter(**{f"{column}__gte": value, f"{column}__lte": value})
            order.insert(0, column)
        else:
            matching = matching.filter(**{f"{column}__in": values})
    return matching.order_by(*order)
