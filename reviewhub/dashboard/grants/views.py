from collections.abc import Sequence
from uuid import UUID

from django.contrib import messages
from django.db.models import Count, F, Max, Min, Q, QuerySet
from django.db.models.functions import Coalesce
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from reviewhub.accounts.access import holds
from reviewhub.accounts.models import Role
from reviewhub.approvals import access, actions
from reviewhub.approvals.models import Grant
from reviewhub.audit.models import AuditEvent, action_in
from reviewhub.dashboard.grants import halts
from reviewhub.dashboard.pages import PageRequest, one_page, page, work_page
from reviewhub.runtime.basics.audit_actions import ALLOWED, Action

PAGE_SIZE = 25


@work_page
@require_safe
def grants(request: PageRequest) -> HttpResponse:
    ended = "ended" in request.GET
    visible = _with_origin(access.grants_for(request.user)).order_by("-pk")
    active = Q(revoked_at=None, expires_at__gt=timezone.now())
    shown, older = one_page(request, visible.filter(~active if ended else active), PAGE_SIZE)
    uses = dict(_allowed_by(shown).values_list("actor_id").annotate(Count("call", distinct=True)))
    listed = [(grant, uses.get(str(grant.public_id), 0)) for grant in shown]
    context = {"grants": listed, "older": older, "ended": ended, **halts.switch(request.user)}
    return render(request, "grants/grants.html", context)


@page
@require_safe
def grant_calls(request: PageRequest, grant_id: UUID) -> HttpResponse:
    grant = _with_origin(Grant.objects.all()).get(pk=access.grant_for(request.user, grant_id).pk)
    call_ids = _allowed_by([grant]).values("call").distinct()
    # One event for each call, to show its arguments. A call that was waiting when the grant was
    # given, and has not started since, has them only on its card.
    passed = Q(actor_id=grant.public_id, action__in=(Action.CALL_ALLOWED, Action.CALL_STARTED))
    shown = Coalesce(Min("seq", filter=passed), Max("seq", filter=Q(action=Action.REQUEST_RAISED)))
    numbers = AuditEvent.objects.filter(call__in=call_ids).values("call").annotate(shown=shown)
    events = AuditEvent.objects.filter(seq__in=numbers.values("shown")).order_by("-seq")
    calls, older = one_page(request, events, PAGE_SIZE)
    context = {
        "grant": grant,
        "uses": call_ids.count(),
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


def _with_origin(grants: QuerySet[Grant]) -> QuerySet[Grant]:
    joined = grants.select_related("thread", "granted_by")
    return joined.annotate(request_uuid=F("request__public_id"))


def _allowed_by(grants: Sequence[Grant]) -> QuerySet[AuditEvent]:
    """The events in which these grants allowed a call. One call may have several."""
    return AuditEvent.objects.filter(
        action_in(ALLOWED),
        actor_kind="grant",
        actor_id__in=[str(grant.public_id) for grant in grants],
    )
