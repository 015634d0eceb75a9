"""Giving and revoking session grants."""

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from reviewhub.accounts import access
from reviewhub.accounts.models import Role, User
from reviewhub.approvals.actions.requests import settle
from reviewhub.approvals.models import ApprovalRequest, Grant, RequestStatus
from reviewhub.audit import trail
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.gate.scopes import Scope
from reviewhub.threads.models import ACTIVE, Thread
from reviewhub.threads.waking import wake


def give_grant(user: User, request: ApprovalRequest, scope: Scope) -> Grant:
    """Part of `decide`. It also settles the session's other pending requests that it covers."""
    grant = Grant.objects.create(
        team=request.team,
        session=request.session,
        thread=request.thread,
        request=request,
        agent=request.agent,
        tool=request.tool,
        scope=request.scope,
        scope_values={name: request.arguments.get(name) for name in scope.equal_arguments},
        label=codec.column_text(scope.label),
        keys=list(scope.keys),
        effects=scope.effects,
        granted_by=user,
        expires_at=timezone.now() + timedelta(hours=request.team.grant_hours),
    )
    detail = {
        "request": request.public_id,
        "covers": grant.label,
        "scope": grant.scope_values,
        "expires_at": grant.expires_at,
    }
    trail.record(user.actor, Action.GRANT_GIVEN, **grant.about, detail=detail)
    waiting = ApprovalRequest.objects.filter(
        team=request.team, session=grant.session, status=RequestStatus.PENDING
    ).exclude(scope="")
    if not request.team.allow_self_approval:
        waiting = waiting.exclude(requester__in=[user, *user.programs.all()])
    settles = grant.as_record().settles
    covered = [
        pk
        for pk, keys, tool_key, effects in waiting.values_list("pk", "keys", "scope", "effects")
        if settles(keys or [tool_key], effects)
    ]
    # One that is locked is being decided this instant, and waiting for it could deadlock.
    others = waiting.filter(pk__in=covered)
    if request.thread and request.thread.shared_session:  # each is of a thread of its own
        threads = Thread.objects.filter(pk__in=others.values("thread"))
        free = threads.select_for_update(no_key=True, skip_locked=True).values_list("pk", flat=True)
        others = others.filter(thread__in=list(free))
    for other in others.select_for_update(no_key=True, skip_locked=True).order_by("pk"):
        if not other.overdue:
            settle(other, RequestStatus.ALLOWED, grant.actor)
            if other.thread_id and other.thread_id != request.thread_id:
                wake(other.thread_id, decided=True)
    return grant


@trail.action()
def revoke_grant(user: User, grant: Grant) -> Grant:
    """Any reviewer of the team may: it only makes the next call ask."""
    access.require(user, grant.team, Role.REVIEWER)
    _lock_threads_of([grant])
    _revoke(user.actor, grant)
    return grant


@trail.action()
def revoke_grants_of(user: User, actor: Actor) -> None:
    grants = list(Grant.objects.active().filter(granted_by=user).order_by("pk"))
    _lock_threads_of(grants)
    for grant in grants:
        _revoke(actor, grant)


def _lock_threads_of(grants: list[Grant]) -> None:
    """A call starts under its thread's lock, so none of theirs starts once we have committed."""
    if own := [each.thread_id for each in grants if each.thread_id]:
        shared = Q(shared_session__in=[each.session for each in grants], status__in=ACTIVE)
        rows = Thread.objects.select_for_update(no_key=True).filter(Q(pk__in=own) | shared)
        list(rows.order_by("pk").values("pk"))


def _revoke(actor: Actor, grant: Grant) -> None:
    now = timezone.now()
    if Grant.objects.filter(pk=grant.pk, revoked_at=None).update(revoked_at=now):
        grant.revoked_at = now
        detail = {"granted_by": grant.granted_by.username, "scope": grant.scope_values}
        detail |= {"covers": grant.label} if grant.label else {}
        trail.record(actor, Action.GRANT_REVOKED, **grant.about, detail=detail)
