"""Finding a thread, and starting one."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods, require_safe

from reviewhub.accounts import access
from reviewhub.accounts.models import User
from reviewhub.dashboard.pages import PageRequest, cursor, page
from reviewhub.dashboard.threads.forms import InputForm
from reviewhub.dashboard.threads.frame import go_to, title_of
from reviewhub.runner import clients
from reviewhub.runner.actions import start_thread
from reviewhub.runner.catalog import agent_named, catalog
from reviewhub.runtime import codec
from reviewhub.threads.access import threads_for
from reviewhub.threads.models import Status

PAGE_SIZE = 50
_FILTERS = ("prefix", "agent", "status", "starter")


@page
@require_safe
def threads(request: PageRequest) -> HttpResponse:
    wanted = {name: codec.column_text(request.GET.get(name, "").strip()) for name in _FILTERS}
    rows = threads_for(request.user).with_prefix(wanted["prefix"])
    rows = rows.filter(**{name: wanted[name] for name in ("agent", "status") if wanted[name]})
    if wanted["starter"]:
        rows = rows.filter(starter=User.objects.filter(username=wanted["starter"]).first())
    if before := cursor(request, "before"):
        rows = rows.filter(pk__lt=before)
    # Names are fetched afterwards: with joins, a planner may sort every thread to find fifty.
    found = list(rows.order_by("-pk").prefetch_related("team", "starter")[: PAGE_SIZE + 1])
    shown = found[:PAGE_SIZE]
    context = {
        "threads": [(thread, title_of(thread)) for thread in shown],
        "older": shown[-1].pk if len(found) > PAGE_SIZE else None,
        "several_teams": len({thread.team_id for thread in shown}) > 1,
        "wanted": wanted,
        "filtered": any(wanted.values()),
        "agents": sorted({*catalog().agents, *(t.agent for t in shown), wanted["agent"]} - {""}),
        "statuses": Status.choices,
    }
    return render(request, "threads/threads.html", context)


@page
@require_http_methods(["GET", "HEAD", "POST"])
def start(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        data = request.POST
        agent = agent_named(data.get("agent"))
        input, id = InputForm(agent, data).input(), data.get("id", "").strip() or None
        return go_to(request, start_thread(request.user, agent.name, input, data.get("team"), id))
    offered = catalog()
    name = request.GET.get("agent") or next(iter(offered.agents), None)
    chosen = agent_named(name) if name else None
    context = {
        "agents": offered.agents.values(),
        "errors": offered.errors,
        "chosen": chosen,
        "form": chosen and InputForm(chosen),
        "teams": list(access.teams_of(request.user).order_by("name")),
        "has_key": clients.has_key(),
        "scripted": chosen and clients.will_be_scripted(chosen.name),
    }
    return render(request, "threads/start.html", context)
