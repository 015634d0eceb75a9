from collections.abc import Sequence
from typing import TypeVar
from uuid import UUID

from django.contrib import messages
from django.db.models import Count, F, Model, Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from reviewhub.accounts.access import holds
from reviewhub.accounts.models import Role
from reviewhub.approvals import access, actions
from reviewhub.approvals.models import Grant
from reviewhub.audit.models import AuditEvent
from reviewhub.dashboard.grants import halts
from reviewhub.dashboard.pages import PageRequest, cursor, page
from reviewhub.runtime.basics.audit_actions import Action

PAGE_SIZE = 25
Row = TypeVar("Row", bound=Model)


@page
@require_safe
def grants(request: PageRequest) -> HttpResponse:
    ended = "ended" in request.GET
    rows = _described(access.grants_for(request.user))
    active = Q(revoked_at=None, expires_at__gt=timezone.now())
    shown, older = _newest(rows.filter(~active if ended else active), request)
    uses = dict(_calls(shown).values_list("actor_id").annotate(Count("call", distinct=True)))
    listed = [(grant, uses.get(str(grant.public_id), 0)) for grant in shown]
    context = {"grants": listed, "older": older, "ended": ended, **halts.switch(request.user)}
    return render(request, "grants/grants.html", context)


@page
@require_safe
def grant_calls(request: PageRequest, grant_id: UUID) -> HttpResponse:
    grant = _described(Grant.objects.all()).get(pk=access.grant_for(request.user, grant_id).pk)
    calls, older = _newest(_calls([grant]), request)
    context = {
        "grant": grant,
        "uses": _calls([grant]).values("call").distinct().count(),
        "calls": calls,
        "older": older,
        "audits": holds(request.user, grant.team, Role.LEAD),
    }
    return render(request, "grants/calls.html", context)


@page
@require_POST
def revoke(request: PageRequest, grant_id: UUID) -> HttpResponse:
    grant = actions.revoke_grant(request.user, access.grant_for(request.user, grant_id))
    messages.success(request, f"Revoked. The next {grant.tool} call there will ask.")
    return redirect("grants")


def _described(grants: QuerySet[Grant]) -> QuerySet[Grant]:
    joined = grants.select_related("thread", "granted_by")
    return joined.annotate(request_uuid=F("request__public_id"))


def _calls(grants: Sequence[Grant]) -> QuerySet[AuditEvent]:
    """The events of the calls that these grants allowed."""
    return AuditEvent.objects.filter(
        action=Action.CALL_STARTED,
        actor_kind="grant",
        actor_id__in=[str(grant.public_id) for grant in grants],
    )


def _newest(rows: QuerySet[Row], request: PageRequest) -> tuple[list[Row], int | None]:
    """One page, and the cursor of the next."""
    if before := cursor(request, "before"):
        rows = rows.filter(pk__lt=before)
    found = list(rows.order_by("-pk")[: PAGE_SIZE + 1])
    return found[:PAGE_SIZE], found[-2].pk if len(found) > PAGE_SIZE else None
