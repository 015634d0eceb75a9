"""The editor on a card, and the preview that comes between an edit and allowing it."""

from datetime import timedelta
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
from reviewhub.refusals import Conflict, Invalid
from reviewhub.runtime.gate.edited_calls import EditedCall
from reviewhub.threads.models import Status

LONGEST_WAIT = timedelta(seconds=15)  # for a runner to make the tool's own preview
_NO_RUNNER = "No runner made its preview in time."
_OUT_OF_REACH = "It cannot preview an edit of a call that another tool made."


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
        previewed = edits.fingerprint(arguments)
        tried = actions.preview_edit(request.user, asked, arguments)
        if tried and asked.thread is None:
            fill_in(tried)
    else:
        previewed = request.GET.get("previewed", "")
        tried = asked.edit_previews.filter(user=request.user).first()
        if tried is None or str(tried.pk) != request.GET.get("edit"):
            raise Conflict("You have previewed another edit of this call since. Preview it again.")
    found = _found(tried) if tried else None
    if found and found.problem:
        raise Invalid(found.problem)
    context = {"tried": tried, "previewed": previewed}
    if tried and found:
        return render(
            request, "inbox/edit_preview.html", context | {"edit": edits.of(tried, found)}
        )
    return render(request, "inbox/edit_preview.html", context)


def _found(tried: EditPreview) -> EditedCall | None:
    """None while a runner may yet answer."""
    # The status first: a runner stores the preview, and only then leaves the thread waiting.
    waiting = EditPreview.objects.filter(pk=tried.pk, request__thread__status=Status.WAITING)
    passed_over = waiting.exists()
    found = EditPreview.objects.filter(pk=tried.pk).values_list("found", flat=True).first()
    if found is not None:
        return EditedCall(**found)
    if passed_over or timezone.now() - tried.created_at > LONGEST_WAIT:
        return EditedCall(preview={"preview_error": _OUT_OF_REACH if passed_over else _NO_RUNNER})
    return None


def _editable(request: PageRequest, request_id: UUID) -> ApprovalRequest:
    asked = request_for(request.user, request_id)
    if not asked.editable:
        raise Invalid("The arguments of this request cannot be edited.")
    return asked
