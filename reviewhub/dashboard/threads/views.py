"""A thread's own page, its state, and what can be done to it."""

from typing import Any

from django.http import HttpResponse, HttpResponseBase
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from reviewhub.accounts import access
from reviewhub.accounts.models import Role
from reviewhub.core.downloads import download
from reviewhub.dashboard.pages import PageRequest, cursor, is_partial, page
from reviewhub.dashboard.threads import checkpoints, drawing
from reviewhub.dashboard.threads.entries import stretch
from reviewhub.dashboard.threads.forms import InputForm, StateForm
from reviewhub.dashboard.threads.thread_page import ThreadPage, go_to
from reviewhub.operations import exporting
from reviewhub.refusals import Conflict, Invalid
from reviewhub.runner import actions
from reviewhub.runner.catalog import agent_of
from reviewhub.threads import history

_CONTROLS = {
    "pause": actions.pause_thread,
    "cancel": actions.cancel_thread,
    "retry": actions.retry_thread,
}


@page
@require_safe
def transcript(request: PageRequest, id: str) -> HttpResponse:
    viewed = ThreadPage.of(request, id)
    form = InputForm(viewed.agent) if viewed.agent else None
    return viewed.render("transcript", form=form, **_transcript_context(viewed, after=0))


@page
@require_safe
def news(request: PageRequest, id: str) -> HttpResponse:
    """Updates for an open transcript: the steps added since `after`, and the parts that change."""
    viewed = ThreadPage.of(request, id)
    return viewed.render("updates", **_transcript_context(viewed, cursor(request, "after")))


def _transcript_context(viewed: ThreadPage, after: int) -> dict[str, Any]:
    tip = history.checkpoint_of(viewed.thread, viewed.thread.tip)
    return {
        "stretch": stretch(viewed.thread, after=after, tip=tip),
        "tip": tip,
        "drawings": drawing.drawings(viewed.thread, viewed.agent, tip),
    }


@page
@require_safe
def earlier(request: PageRequest, id: str) -> HttpResponse:
    viewed = ThreadPage.of(request, id)
    return viewed.render("steps", stretch=stretch(viewed.thread, before=cursor(request, "before")))


@page
@require_http_methods(["GET", "HEAD", "POST"])
def state(request: PageRequest, id: str) -> HttpResponse:
    viewed = ThreadPage.of(request, id)
    thread = viewed.thread
    tip = history.checkpoint_of(thread, thread.tip)
    whole = checkpoints.whole_state(thread, tip)
    if request.method == "POST":
        access.require(request.user, thread.team, Role.LEAD)
        if request.POST.get("checkpoint") != str(tip.pk):
            raise Conflict("The thread has moved on since this form was opened. Reload the page.")
        update, replace = StateForm(whole, thread.secrets, request.POST).change()
        return go_to(request, actions.edit_state(request.user, thread, update, replace))
    form = StateForm(whole, thread.secrets) if viewed.is_lead and viewed.at_breakpoint else None
    return viewed.render("state", tip=tip, fields=checkpoints.fields_of(thread, whole), form=form)


@page
@require_safe
def export(request: PageRequest, id: str) -> HttpResponseBase:
    thread = ThreadPage.of(request, id).thread
    pieces = exporting.export_thread(thread)
    return download(request, pieces, "application/json", exporting.file_name(thread))


@page
@require_POST
def follow_up(request: PageRequest, id: str) -> HttpResponse:
    viewed = ThreadPage.of(request, id)
    input = InputForm(agent_of(viewed.thread), request.POST).input()
    actions.continue_thread(request.user, viewed.thread, input)
    return HttpResponse(status=204) if is_partial(request) else go_to(request, viewed.thread)


@page
@require_POST
def control(request: PageRequest, id: str) -> HttpResponse:
    viewed = ThreadPage.of(request, id)
    action = _CONTROLS.get(request.POST.get("do", ""))
    if action is None:
        raise Invalid(f"Say what to do: {', '.join(_CONTROLS)}.")
    action(request.user, viewed.thread)
    return HttpResponse(status=204) if is_partial(request) else go_to(request, viewed.thread)
