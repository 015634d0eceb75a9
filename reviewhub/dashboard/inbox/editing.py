"""The editor on a card, and the preview that comes between an edit and allowing it."""

from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe

from reviewhub.approvals.access import request_for
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.dashboard.inbox import edits
from reviewhub.dashboard.inbox.forms import EditForm
from reviewhub.dashboard.pages import PageRequest, page
from reviewhub.refusals import Invalid


@page
@require_safe
def editor(request: PageRequest, request_id: UUID) -> HttpResponse:
    return render(request, "inbox/editor.html", {"form": EditForm(_editable(request, request_id))})


@page
@require_POST
def preview(request: PageRequest, request_id: UUID) -> HttpResponse:
    asked = _editable(request, request_id)
    arguments = EditForm(asked, request.POST).value()
    context = {"edit": edits.Edit(asked, arguments), "previewed": edits.fingerprint(arguments)}
    return render(request, "inbox/edit_preview.html", context)


def _editable(request: PageRequest, request_id: UUID) -> ApprovalRequest:
    asked = request_for(request.user, request_id)
    if not asked.editable:
        raise Invalid("The arguments of this request cannot be edited.")
    return asked
