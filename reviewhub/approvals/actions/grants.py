"""Giving and revoking session grants."""

from datetime import timedelta

from django.utils import timezone

from reviewhub.accounts import access
from reviewhub.accounts.models import Role, User
from reviewhub.approvals.actions.requests import settle
from reviewhub.approvals.models import ApprovalRequest, Grant, RequestStatus
from reviewhub.audit import trail
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.threads.models import Thread


def give_grant(user: User, request: ApprovalRequest) -> Grant:
    """Part of `decide`. It also settles the session's other pending requests that it covers."""
    grant = Grant.objects.create(
        team=request.team,
        session=request.session,
        thread=request.thread,
        request=request,
        agent=request.agent,
        tool=request.tool,
        scope=request.scope,
        scope_values=request.scope_values,
        granted_by=user,
        expires_at=timezone.now() + timedelta(hours=request.team.grant_hours),
    )
    detail = {
        "request": request.public_id,
        "scope": grant.scope_values,
        "expires_at": grant.expires_at,
    }
    trail.record(user.actor, Action.GRANT_GIVEN, **grant.about, detail=detail)
    covered = ApprovalRequest.objects.filter(
        team=request.team, session=grant.session, scope=grant.scope, status=RequestStatus.PENDING
    )
    if not request.team.allow_self_approval:
        covered = covered.exclude(requester=user)
    # One that is locked is being decided this instant, and waiting for it could deadlock.
    for other in covered.select_for_update(no_key=True, skip_locked=True).order_by("pk"):
        if not other.overdue:
            settle(other, RequestStatus.ALLOWED, grant.actor)
    return grant


@trail.action()
def revoke_grant(user: User, grant: Grant) -> Grant:
    """Any reviewer of the team may: it only makes the next call ask."""
    access.require(user, grant.team, Role.REVIEWER)
    _revoke(user.actor, grant)
    return grant


@trail.action()
def revoke_grants_of(user: User, actor: Actor) -> None:
    for grant in Grant.objects.active().filter(granted_by=user).order_by("thread", "pk"):
        _revoke(actor, grant)


def _revoke(actor: Actor, grant: Grant) -> None:
    # A call starts under its thread's lock, so none starts on this grant once we have committed.
    if grant.thread_id:
        list(Thread.objects.select_for_update(no_key=True).filter(pk=grant.thread_id).values("pk"))
    now = timezone.now()
    if Grant.objects.filter(pk=grant.pk, revoked_at=None).update(revoked_at=now):
        grant.revoked_at = now
        detail = {"granted_by": grant.granted_by.username, "scope": grant.scope_values}
        trail.record(actor, Action.GRANT_REVOKED, **grant.about, detail=detail)
