"""Sharing the work: claims, hand-overs, comments, and deciding several requests at once."""

from uuid import UUID

from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods, require_POST

from reviewhub.accounts.access import members_of
from reviewhub.approvals import actions
from reviewhub.approvals.access import request_for, requests_for
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.dashboard.display.text import counted
from reviewhub.dashboard.inbox.forms import text_of
from reviewhub.dashboard.inbox.views import changed_card, ids_in
from reviewhub.dashboard.pages import PageRequest, page
from reviewhub.refusals import Invalid, NotFound, Refusal


@page
@require_POST
def claim(request: PageRequest, request_id: UUID) -> HttpResponse:
    actions.claim(request.user, request_for(request.user, request_id))
    return changed_card(request, request_id)


@page
@require_POST
def release(request: PageRequest, request_id: UUID) -> HttpResponse:
    actions.release(request.user, request_for(request.user, request_id))
    return changed_card(request, request_id)


@page
@require_http_methods(["GET", "POST"])
def hand_over(request: PageRequest, request_id: UUID) -> HttpResponse:
    asked = request_for(request.user, request_id)
    people = members_of(asked.team).exclude(pk=request.user.pk)
    if request.method == "GET":
        return render(request, "inbox/hand_over.html", {"people": people})
    to = next((person for person in people if str(person.pk) == request.POST.get("to")), None)
    if to is None:
        raise Invalid("Choose someone else in the request's team.")
    actions.hand_over(request.user, asked, to)
    return changed_card(request, request_id)


@page
@require_POST
def comment(request: PageRequest, request_id: UUID) -> HttpResponse:
    asked = request_for(request.user, request_id)
    actions.comment(request.user, asked, text_of(request.POST, "text"))
    return changed_card(request, request_id)


@page
@require_POST
def decide_many(request: PageRequest) -> HttpResponse:
    ids = set(ids_in(request.POST))
    if not ids:
        raise Invalid("Select some requests first.")
    chosen = list(requests_for(request.user).filter(public_id__in=ids).order_by("pk"))
    if len(chosen) < len(ids):
        raise NotFound("Some of these requests are not in your teams. Nothing was decided.")
    decision = request.POST.get("decision", "")
    results: dict[ApprovalRequest, Refusal | None] = {}
    unread = 0
    for asked in chosen:
        # What was typed on a request's own card goes with it, after what was typed for them all.
        typed = (text_of(request.POST, name) for name in ("reason", f"reason-{asked.public_id}"))
        reason = "\n".join(text for text in typed if text.strip())
        note = asked.note_from(decision, reason)
        results |= actions.decide_many(
            request.user, [asked], decision, reason, note=note, channel="web"
        )
        unread += bool(reason) and decision != "deny" and not (note or results[asked])
    refused = {str(each.public_id): why.message for each, why in results.items() if why}
    verb = "denied" if decision == "deny" else "allowed"
    message = f"You {verb} {counted(len(chosen) - len(refused), 'request')}."
    if unread:
        message += (
            f" For {unread} of them no agent reads a note, so your text is only in the trail."
        )
    if refused:
        message += f" Not decided: {len(refused)}. {next(iter(refused.values()))}"
    return JsonResponse({"message": message, "refused": list(refused)})
