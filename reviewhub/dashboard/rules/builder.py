"""The rule builder's page. It takes no CEL, and only a POST tries or saves a rule."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from reviewhub.approvals import actions
from reviewhub.approvals.access import request_for
from reviewhub.approvals.dry_run import try_rule
from reviewhub.approvals.rule_warnings import approver_warnings
from reviewhub.dashboard.pages import PageRequest, is_partial, page
from reviewhub.dashboard.rules import cautions, prefill
from reviewhub.dashboard.rules.draft import Draft, teams_for
from reviewhub.dashboard.rules.forms import ArgumentRow, EffectRow
from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.gate.effects import claude_tools
from reviewhub.runtime.gate.rules import files


@page
@require_http_methods(["GET", "HEAD", "POST"])
def new_rule(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        return _try_or_save(request)
    teams, source = teams_for(request.user), None
    if "request" in request.GET:
        source = request_for(request.user, request.GET["request"])
        if not source.tool:
            raise Invalid("This request is not about a tool call, so no rule can decide it.")
    filled = prefill.from_request(source) if source else prefill.blank(next(iter(teams)))
    context = _context(Draft(request.user, filled.data)) | {"source": source, "notes": filled.notes}
    return render(request, "rules/builder.html", context)


@page
@require_POST
def preview(request: PageRequest) -> HttpResponse:
    """The rule as it now stands, and the lists to pick from if they have changed.

    Nothing else is sent again, because replacing a field would lose what is being typed in it.
    """
    context = _context(Draft(request.user, request.POST))
    for name in ("tools_version", "lists_version"):
        context[f"new_{name}"] = context[name] != request.POST.get(name)
    return render(request, "rules/builder_update.html", context)


def _try_or_save(request: PageRequest) -> HttpResponse:
    draft = Draft(request.user, request.POST)
    if draft.spec and request.POST.get("do") == "save":
        rule = actions.save_rule(request.user, draft.spec)
        messages.success(request, f"Saved the rule “{rule.name}”. It counts from the next call.")
        if is_partial(request):
            return HttpResponse(headers={"HX-Redirect": reverse("rules")})
        return redirect("rules")
    report = try_rule(request.user, draft.team, draft.spec) if draft.spec else None
    template = "rules/builder_outcome.html" if is_partial(request) else "rules/builder.html"
    return render(request, template, _context(draft) | {"report": report, "submitted": True})


def _context(draft: Draft) -> dict[str, Any]:
    known, team = draft.known, draft.team.slug if draft.team else ""
    spec = draft.spec
    # Hardly any rule is about Claude's own notes and tasks, and they would double the list.
    claudes = sorted({*known.claude_tool_names} - {*known.tool_names} - claude_tools.BOOKKEEPING)
    # A ticked tool stays in view when the agent changes, so that it can be unticked.
    tools = sorted({*known.tool_names, *draft.ticked} - {*claudes})
    return {
        "draft": draft,
        "form": draft.form,
        "known": known,
        "tools": tools,
        "assignable": sorted(known.inventory.assignable_in(team) or ()),
        "claude_tools": claudes,
        "claude_tool_ticked": any(name in claudes for name in draft.ticked),
        "tools_version": codec.digest(team, known.tool_names, claudes).hex(),
        "lists_version": codec.digest(team, known.argument_names, known.targets).hex(),
        "blank_effect": EffectRow(auto_id=False),
        "blank_argument": ArgumentRow(auto_id=False),
        "dangers": cautions.dangers(draft) if spec else [],
        "doubts": cautions.doubts(draft) + (approver_warnings(spec, draft.team) if spec else []),
        "yaml": files.dump([spec]) if spec else "",
    }
