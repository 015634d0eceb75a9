"""One call's story, and one event."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from reviewhub.accounts import access, auditing
from reviewhub.audit import chain
from reviewhub.audit.models import AuditEvent
from reviewhub.dashboard.audit import story
from reviewhub.dashboard.audit.lines import Line
from reviewhub.dashboard.audit.proof import proof_for
from reviewhub.dashboard.pages import PageRequest, page


@page
@require_safe
def call_story(request: PageRequest, call: str) -> HttpResponse:
    told = story.of(request.user, call)
    context = {
        "story": told,
        "proof": proof_for(request.user, told.numbers),
        "opens_thread": _reviews(request, told.first.team),
    }
    return render(request, "audit/story.html", context)


def _reviews(request: PageRequest, team: str) -> bool:
    """An auditor reads the trail, and not the threads."""
    return access.teams_of(request.user).filter(slug=team).exists()


@page
@require_safe
def event(request: PageRequest, seq: int) -> HttpResponse:
    found = auditing.event_for(request.user, seq)
    erasures = AuditEvent.objects.filter(action=chain.ERASURE, subject=chain.subject_of(seq))
    context = {
        "line": Line(found),
        "event": found,
        "opens_thread": _reviews(request, found.team),
        "proof": proof_for(request.user, [seq]),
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
