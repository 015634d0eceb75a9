"""What to paste into Claude Code, an MCP client, or an agent that runs elsewhere."""

import json
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from reviewhub.accounts import access
from reviewhub.accounts.actions import add_program, issue_token, set_owner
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
    sent, owner = submission_of(request), request.POST.get("owner", "")
    typed: dict[str, Any] = {"name": name, "chosen": team, "owner": owner}
    try:
        with trail.action():
            program = programs.first() or add_program(request.user, name, team=team)
            if owner and program.owner is None:
                set_owner(request.user, program, _owner_named(request.user, owner))
            elif program.owner and owner not in ("", program.owner.username):
                # Whoever was chosen would be free to allow the calls of their own agent.
                raise Invalid(
                    f"{program} exists, and belongs to {program.owner}. Give your program another "
                    f"name, or choose {program.owner} as the owner to make another token for it."
                )
            token = issue_token(request.user, program, "Outside agent", submission=sent)
    except Conflict as refusal:
        messages.warning(request, refusal.message)
        return redirect("connect")
    except Invalid as refusal:
        problem = refusal.message.removeprefix("username: ")
        return _show(request, refusal.status, problem=problem, **typed)
    program.refresh_from_db()
    return _show(request, program=program, token=token, **typed)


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


def _possible_owners(admin: User) -> list[str]:
    """The admin, and then the others who can decide requests in the admin's teams."""
    others = User.objects.filter(
        is_active=True,
        memberships__team__in=access.teams_of(admin, Role.ADMIN),
        memberships__role__in=Role.REVIEWER.held_by,
    ).exclude(pk=admin.pk)
    return [admin.username, *others.values_list("username", flat=True).distinct()]


def _owner_named(admin: User, name: str) -> User:
    if name not in _possible_owners(admin):
        raise Invalid("Choose an owner from the list.")
    return User.objects.get(username=name)


def _show(request: PageRequest, status: int = 200, **more: object) -> HttpResponse:
    url = settings.REVIEWHUB_URL.rstrip("/")
    context = {
        "url": url,
        "teams": list(access.teams_of(request.user, Role.ADMIN)),
        "owners": _possible_owners(request.user),
        "owner": request.user.username,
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
