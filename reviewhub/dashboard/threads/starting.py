"""The New thread page."""

from typing import Any

from django.forms import ValidationError
from django.http import HttpResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from reviewhub.accounts import access
from reviewhub.dashboard.inbox.fields import BLANK, Json
from reviewhub.dashboard.pages import PageRequest, work_page
from reviewhub.dashboard.threads.forms import InputForm, new_id
from reviewhub.dashboard.threads.thread_page import go_to
from reviewhub.refusals import Invalid
from reviewhub.runner import clients
from reviewhub.runner.actions import start_thread
from reviewhub.runner.catalog import agent_named, catalog


@work_page
@require_http_methods(["GET", "HEAD", "POST"])
def start(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        data = request.POST
        agent = agent_named(data.get("agent"))
        input, team = InputForm(agent, data).input(request.FILES), data.get("team")
        given = _context_in(data)
        thread = start_thread(request.user, agent.name, input, team, new_id(data), context=given)
        return go_to(request, thread)
    name = request.GET.get("agent") or next(iter(catalog().agents), "")
    try:
        chosen = agent_named(name)
    except Invalid:  # its file may have broken since the page was last open
        chosen = None
    offered = catalog()
    context = {
        "agents": offered.agents.values(),
        "errors": offered.errors,
        "warnings": offered.warnings,
        "name": name[:128],
        "chosen": chosen,
        "form": chosen and InputForm(chosen),
        "teams": list(access.teams_of(request.user).order_by("name")),
        "has_key": clients.has_key(),
        "scripted": chosen and clients.will_be_scripted(chosen),
    }
    return render(request, "threads/start.html", context)


def _context_in(data: QueryDict) -> Any:
    try:
        value = Json().clean(data.get("context"))
    except ValidationError as error:
        raise Invalid(f"Context: {error.messages[0]}") from None
    return None if value is BLANK else value
