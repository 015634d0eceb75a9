"""A thread's own page, its state, and what can be done to it."""

from dataclasses import replace
from typing import Any

from django.http import HttpResponse, HttpResponseBase, QueryDict
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from reviewhub.accounts import access
from reviewhub.accounts.models import Role
from reviewhub.core.downloads import download
from reviewhub.dashboard.pages import PageRequest, cursor, is_partial, page
from reviewhub.dashboard.threads import checkpoints, drawing
from reviewhub.dashboard.threads.entries import stretch, stretch_from
from reviewhub.dashboard.threads.forms import InputForm, StateForm
from reviewhub.dashboard.threads.results import fields_of_result
from reviewhub.dashboard.threads.sent import unanswered
from reviewhub.dashboard.threads.thread_page import ThreadPage, go_to
from reviewhub.operations import exporting
from reviewhub.refusals import Conflict, Invalid
from reviewhub.runner import actions
from reviewhub.runner.catalog import agent_of
from reviewhub.runner.engines import engine_for
from reviewhub.runtime.definitions.agent import Agent
from reviewhub.runtime.definitions.loader import Offered
from reviewhub.runtime.storage.frames import state_at
from reviewhub.runtime.storage.state import visible
from reviewhub.threads import history
from reviewhub.threads.file_response import file_response
from reviewhub.threads.models import Status, Thread
from reviewhub.threads.results import result_of
from reviewhub.threads.store import ThreadStore

_CONTROLS = {
    "pause": actions.pause_thread,
    "cancel": actions.cancel_thread,
    "retry": actions.retry_thread,
}


@page
@require_safe
def transcript(request: PageRequest, id: str) -> HttpResponse:
    viewed = ThreadPage.of(request, id)
    context = _transcript_context(viewed, after=0)
    context["steps"] = context["stretch"]
    if first := cursor(request, "from"):
        context["steps"] = stretch_from(viewed.thread, first)
    return viewed.render("transcript", **context)


@page
@require_safe
def news(request: PageRequest, id: str) -> HttpResponse:
    """Updates for an open transcript: the steps added since `after`, and the parts that change."""
    viewed = ThreadPage.of(request, id)
    context = _transcript_context(viewed, cursor(request, "after"))
    return viewed.render("updates", steps=context["stretch"], **context)


def _transcript_context(viewed: ThreadPage, after: int) -> dict[str, Any]:
    thread, agent = viewed.thread, viewed.agent
    tip = history.checkpoint_of(thread, thread.tip)
    newest = stretch(thread, after=after, tip=tip)
    # An agent's result is its last message, which the transcript has.
    result = (
        None if agent and isinstance(agent.target, Agent) else result_of(thread, thread.secrets)
    )
    return {
        "stretch": newest,
        "tip": tip,
        "drawings": drawing.drawings(thread, agent, tip),
        "result": fields_of_result(result or {}),
        "sent": unanswered(thread, newest.open_calls) if thread.status == Status.FAILED else [],
        "form": agent and _follow_up_form(thread, agent),
    }


def _follow_up_form(thread: Thread, agent: Offered, data: QueryDict | None = None) -> InputForm:
    """The state is read only if the form shows it or is being sent, since it can be large."""
    needed = not engine_for(agent).takes_text(agent) and (data is not None or not thread.active)
    state = visible(state_at(ThreadStore(thread), thread.head)) if needed else {}
    return InputForm(agent, data, state, thread.secrets)


@page
@require_safe
def more_steps(request: PageRequest, id: str) -> HttpResponse:
    """Those that lead up to the checkpoint `before`, or that begin at `from`."""
    viewed = ThreadPage.of(request, id)
    if first := cursor(request, "from"):
        found = replace(stretch_from(viewed.thread, first), earlier=None)
    else:
        found = stretch(viewed.thread, before=cursor(request, "before"))
    return viewed.render("more_steps", steps=found, stretch=found)


@page
@require_http_methods(["GET", "HEAD", "POST"])
def state(request: PageRequest, id: str) -> HttpResponse:
    viewed = ThreadPage.of(request, id)
    thread = viewed.thread
    tip = history.checkpoint_of(thread, thread.tip)
    whole = checkpoints.whole_state(thread, tip)
    if request.method == "POST":
        access.require(request.user, thread.team, Role.LEAD)
        # Following edges again adds a checkpoint, and leaves the state as the form showed it.
        same = [tip.pk, tip.base] if tip.kind == "route" else [tip.pk]
        if request.POST.get("checkpoint", "") not in map(str, same):
            raise Conflict("The thread has moved on since this form was opened. Reload the page.")
        posted = StateForm(viewed.schema_at(tip), whole, thread.secrets, request.POST)
        return go_to(request, actions.edit_state(request.user, thread, *posted.change()))
    form = None
    if viewed.is_lead and viewed.at_breakpoint:
        form = StateForm(viewed.schema_at(tip), whole, thread.secrets)
    return viewed.render("state", tip=tip, fields=checkpoints.fields_of(thread, whole), form=form)


@page
@require_safe
def export(request: PageRequest, id: str) -> HttpResponseBase:
    thread = ThreadPage.of(request, id).thread
    pieces = exporting.export_thread(thread)
    return download(request, pieces, "application/json", exporting.file_name(thread))


@page
@require_safe
def file(request: PageRequest, id: str, digest: str) -> HttpResponse:
    return file_response(ThreadPage.of(request, id).thread, digest)


@page
@require_POST
def follow_up(request: PageRequest, id: str) -> HttpResponse:
    viewed = ThreadPage.of(request, id)
    form = _follow_up_form(viewed.thread, agent_of(viewed.thread), request.POST)
    actions.continue_thread(request.user, viewed.thread, form.input(request.FILES))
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
