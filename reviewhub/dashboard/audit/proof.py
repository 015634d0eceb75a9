"""What the audit pages say of the trail's integrity."""

from collections.abc import Iterable
from typing import NamedTuple

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from reviewhub.accounts import auditing
from reviewhub.accounts.models import User
from reviewhub.audit import integrity, signing
from reviewhub.audit.models import Integrity, SignedHead
from reviewhub.audit.verify import Broken
from reviewhub.dashboard.audit.lines import Line
from reviewhub.dashboard.pages import PageRequest, page

MOST_INCIDENTS = 50


class Proof(NamedTuple):
    state: Integrity
    may_check: bool
    here: Broken | None  # what is wrong with the events on this very page


def proof_for(user: User, shown: Iterable[int] = ()) -> Proof:
    """The events that are `shown` are verified now, since the last pass may be hours old."""
    here = integrity.check_events(shown)
    return Proof(integrity.fresh_state(), auditing.may_start_check(user), here)


@page
@require_safe
def status(request: PageRequest) -> HttpResponse:
    auditing.audited_teams(request.user)
    context = {
        "proof": proof_for(request.user),
        "public_key": signing.public_key(),
        "signed": SignedHead.objects.order_by("seq").last(),
        "incidents": [Line(event) for event in integrity.incidents()[:MOST_INCIDENTS]],
    }
    return render(request, "audit/integrity.html", context)


@page
@require_POST
def start_check(request: PageRequest) -> HttpResponse:
    auditing.start_full_check(request.user)
    return redirect("audit-integrity")
