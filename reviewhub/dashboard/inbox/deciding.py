"""A click on a card, on its way to `approvals.actions.decide`."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse, QueryDict
from django.views.decorators.http import require_POST

from reviewhub.approvals import actions
from reviewhub.approvals.access import request_for
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.dashboard.inbox import edits
from reviewhub.dashboard.inbox.forms import EditForm, answer_form, chosen_answer, text_of
from reviewhub.dashboard.inbox.views import changed_card
from reviewhub.dashboard.pages import PageRequest, page
from reviewhub.refusals import Conflict, Invalid
from reviewhub.runtime.gate.scopes import same_arguments


@page
@require_POST
def decide(request: PageRequest, request_id: UUID) -> HttpResponse:
    asked = request_for(request.user, request_id)
    decision, scope = _decision_and_scope(request.POST)
    reason = text_of(request.POST, "reason")
    given: dict[str, Any] = {"scope": scope, "note": asked.note_from(decision, reason)}
    if decision == "stop":
        decision, given["stop"] = "deny", True
    # Skip the form if the request is settled, so that the error says who settled it.
    if asked.pending and decision == "answer":
        given["answer"] = _answer(asked, request.POST)
    elif asked.pending and decision != "deny" and "editing" in request.POST:
        given["arguments"] = EditForm(asked, request.POST).value()
        receipt = request.POST.get("previewed", "")
        edits.require_previewed(asked, request.user, given["arguments"], receipt)
    actions.decide(request.user, asked, decision, reason, **given, channel="web")
    return changed_card(request, request_id)


def _decision_and_scope(data: QueryDict) -> tuple[str, str | None]:
    """A button sends one value, so those for the other scopes name only their scope."""
    if data.get("scope") == "ticked":
        if not data.getlist("same"):
            raise Invalid("Tick the arguments whose values must be the same.")
        return "allow_session", same_arguments(data.getlist("same"))
    if "scope" in data:
        return "allow_session", data.get("scope")
    decision = data.get("decision", "")
    return decision, data.get("recommended") if decision == "allow_session" else None


def _answer(asked: ApprovalRequest, data: QueryDict) -> Any:
    if "late" in data:
        late = (asked.call and asked.call.late) or {}
        if "result" not in late or str(late["attempt"]) != data["late"]:
            raise Conflict("That is no longer the result that the call reported.")
        return late["result"]
    if form := answer_form(asked, data):
        return form.value()
    return chosen_answer(asked, data) if asked.mode else None
