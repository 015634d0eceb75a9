"""What to paste into Claude Code, an MCP client, or an agent that runs elsewhere."""

import json

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from reviewhub.accounts import access
from reviewhub.accounts.actions import add_program, issue_token
from reviewhub.accounts.models import Role, Team, User
from reviewhub.accounts.tokens import submission_of
from reviewhub.approvals.actions import import_rules
from reviewhub.audit import trail
from reviewhub.dashboard.pages import PageRequest, page
from reviewhub.integrations.claude_code import setup
from reviewhub.integrations.toolboxes.setup import snippets
from reviewhub.refusals import Conflict, Forbidden, Invalid
from reviewhub.runner.catalog import catalog
from reviewhub.runtime.basics import codec


@require_safe
@page
def connect(request: PageRequest) -> HttpResponse:
    return _show(request)


@require_POST
@page
def make_token(request: PageRequest) -> HttpResponse:
    team, name = _team(request), codec.column_text(request.POST.get("name", "").strip())
    programs = User.objects.filter(is_program=True, memberships__team=team, username=name)
    sent = submission_of(request)
    try:
        with trail.action():
            program = programs.first() or add_program(request.user, name, team=team)
            token = issue_token(request.user, program, "Outside agent", submission=sent)
    except Conflict as refusal:
        messages.warning(request, refusal.message)
        return redirect("connect")
    except Invalid as refusal:
        problem = refusal.message.removeprefix("username: ")
        return _show(request, refusal.status, name=name, chosen=team, problem=problem)
    return _show(request, name=name, chosen=team, token=token)


@require_POST
@page
def add_rules(request: PageRequest) -> HttpResponse:
    team = _team(request)
    added = import_rules(request.user, setup.starter_rules(), team, keep=True).added
    done = f"Added {len(added)} of the starter rules to {team}."
    messages.success(request, done if added else f"{team} already has the starter rules.")
    return redirect("connect")


def _team(request: PageRequest) -> Team:
    for team in access.teams_of(request.user, Role.ADMIN):
        if team.slug == request.POST.get("team"):
            return team
    raise Forbidden("This needs the admin role in that team.")


def _show(request: PageRequest, status: int = 200, **more: object) -> HttpResponse:
    url = settings.REVIEWHUB_URL.rstrip("/")
    context = {
        "url": url,
        "teams": list(access.teams_of(request.user, Role.ADMIN)),
        "command_settings": json.dumps(setup.command_settings(url), indent=2),
        "http_settings": json.dumps(setup.http_settings(url), indent=2),
        "toolboxes": [
            {
                "name": name,
                "address": (address := f"{url}/mcp/{name}"),
                "snippets": snippets(name, address),
            }
            for name in catalog().toolboxes
        ],
        "rules": setup.starter_rules().decode(),
    }
    return render(request, "connect/connect.html", context | more, status=status)
