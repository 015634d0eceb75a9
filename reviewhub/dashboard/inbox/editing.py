"""The editor on a card, and the preview that comes between an edit and allowing it."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_safe

from reviewhub.approvals import actions
from reviewhub.approvals.access import request_for
from reviewhub.approvals.models import ApprovalRequest, EditPreview
from reviewhub.dashboard.inbox import edits
from reviewhub.dashboard.inbox.forms import EditForm
from reviewhub.dashboard.pages import PageRequest, page
from reviewhub.integrations.outside.edit_previews import fill_in
from reviewhub.refusals import Invalid
from reviewhub.runtime.gate.edited_calls import EditedCall
from reviewhub.threads.models import Status

_LONGEST_WAIT = timedelta(seconds=15)  # for a runner to make the tool's own preview
_NO_RUNNER = "No runner made its preview in time."
_INSIDE_A_TOOL = "It cannot preview an edit of a call that another tool made."


@page
@require_safe
def editor(request: PageRequest, request_id: UUID) -> HttpResponse:
    return render(request, "inbox/editor.html", {"form": EditForm(_editable(request, request_id))})


@page
@require_http_methods(["GET", "POST"])
def preview(request: PageRequest, request_id: UUID) -> HttpResponse:
    """POST asks for a preview. While a runner works on it, the reply asks again by GET."""
    asked = _editable(request, request_id)
    if request.method == "POST":
        arguments = EditForm(asked, request.POST).value()
        stored = actions.preview_edit(request.user, asked, arguments)
        receipt = edits.receipt(stored, arguments)
        if stored and asked.thread is None:
            fill_in(stored)
    else:
        receipt = request.GET.get("previewed", "")
        stored = asked.edit_previews.filter(user=request.user).first()
        edits.require_newest(stored, receipt)
    context: dict[str, Any] = {"changes_something": stored is not None, "previewed": receipt}
    if stored and (found := _worked_out(stored)):
        if found.problem:
            raise Invalid(found.problem)
        context["edit"] = edits.as_previewed(stored, found)
    return render(request, "inbox/edit_preview.html", context)


def _worked_out(stored: EditPreview) -> EditedCall | None:
    """The edited call's preview, or None while we still wait for a runner to make it."""
    row = EditPreview.objects.filter(pk=stored.pk)
    # The status is read first: a runner stores the preview, and only then parks the thread.
    parked_again = row.filter(request__thread__status=Status.WAITING).exists()
    found = row.values_list("found", flat=True).first()
    if found is not None:
        return EditedCall(**found)
    if parked_again:
        return EditedCall(preview={"preview_error": _INSIDE_A_TOOL})
    if timezone.now() - stored.created_at > _LONGEST_WAIT:
        return EditedCall(preview={"preview_error": _NO_RUNNER})
    return None


def _editable(request: PageRequest, request_id: UUID) -> ApprovalRequest:
    asked = request_for(request.user, request_id)
    if not asked.editable:
        raise Invalid("The arguments of this request cannot be edited.")
    return asked
