from urllib.parse import urlencode

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_GET, require_POST, require_safe

from reviewhub.accounts import access, auditing
from reviewhub.accounts.models import Role, User
from reviewhub.audit import chain, query, stored
from reviewhub.audit.export import FORMATS
from reviewhub.audit.models import AuditEvent
from reviewhub.core.downloads import download
from reviewhub.dashboard.audit import story
from reviewhub.dashboard.audit.forms import FilterForm
from reviewhub.dashboard.audit.sentences import Line
from reviewhub.dashboard.pages import PageRequest, cursor, page
from reviewhub.refusals import Invalid

PAGE_SIZE = 50
SUGGESTED_PEOPLE = 200


@page
@require_safe
def events(request: PageRequest) -> HttpResponse:
    teams = auditing.audited_teams(request.user)
    form = _filter_form(request)
    found, before = query.Page([], None), cursor(request, "before") or None
    if form.is_valid():
        filters = form.filters()
        matching = query.select(filters, teams)
        found = query.page(matching, cursor=before, limit=PAGE_SIZE, by_time=filters.dated)
    people = User.objects.filter(
        is_program=False, memberships__team__in=access.teams_of(request.user, Role.LEAD)
    ).values_list("username", flat=True)
    context = {
        "form": form,
        "chosen": urlencode(_chosen(form)),
        "lines": [Line(event) for event in found.events],
        "cursor": before,
        "next": found.next,
        "suggestions": {
            "people": people.distinct().order_by("username")[:SUGGESTED_PEOPLE],
            "agents": sorted({event.agent for event in found.events} - {""}),
            "tools": sorted({event.tool for event in found.events} - {""}),
        },
    }
    return render(request, "audit/events.html", context, status=422 if form.errors else 200)


@page
@require_GET
def export(request: PageRequest) -> HttpResponseBase:
    teams = auditing.audited_teams(request.user)
    form, name = _filter_form(request), request.GET.get("format", "csv")
    if name not in FORMATS:
        raise Invalid(f"The format must be {' or '.join(FORMATS)}.")
    if not form.is_valid():
        raise Invalid(" ".join(form.problems()))
    filters = form.filters()
    auditing.note_export(request.user, filters.team, {"format": name, "filters": _chosen(form)})
    chunks = FORMATS[name].chunks(stored.entries(query.select(filters, teams)))
    filename = f"audit-{timezone.localdate()}.{name}"
    return download(request, chunks, FORMATS[name].content_type, filename)


@page
@require_safe
def call_story(request: PageRequest, call: str) -> HttpResponse:
    return render(request, "audit/story.html", {"story": story.of(request.user, call)})


@page
@require_safe
def event(request: PageRequest, seq: int) -> HttpResponse:
    found = auditing.event_for(request.user, seq)
    erasures = AuditEvent.objects.filter(action=chain.ERASURE, subject=chain.subject_of(seq))
    context = {
        "line": Line(found),
        "event": found,
        "hash": bytes(found.hash).hex(),
        "erasure": erasures.first() if found.erased else None,
        "may_erase": not found.erased and auditing.may_erase(request.user, found),
    }
    return render(request, "audit/event.html", context)


@page
@require_POST
def erase(request: PageRequest, seq: int) -> HttpResponse:
    auditing.erase_detail(request.user, seq, request.POST.get("reason", ""))
    messages.success(request, f"Erased the detail of event {seq}.")
    return redirect("audit-event", seq)


def _filter_form(request: PageRequest) -> FilterForm:
    teams = access.teams_of(request.user, Role.LEAD).order_by("name")
    return FilterForm(request.GET, list(teams.values_list("slug", "name")))


def _chosen(form: FilterForm) -> dict[str, str]:
    return {field.name: field.data for field in form if field.data}
