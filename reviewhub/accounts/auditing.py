"""Who may read the audit trail, have it checked, and erase from it."""

from collections.abc import Mapping
from typing import Any

from django.db.models import QuerySet

from reviewhub.accounts import access
from reviewhub.accounts.models import Role, Team, User
from reviewhub.audit import actions, integrity, query, trail
from reviewhub.audit.models import AuditEvent
from reviewhub.refusals import Forbidden, NotFound
from reviewhub.runtime.basics.audit_actions import Action


def audited_teams(user: User) -> list[str] | None:
    """The `teams` for `query.select`: those the user audits, and hub-wide events for an admin."""
    if access.is_superuser(user):
        return None
    slugs = list(access.teams_audited_by(user).values_list("slug", flat=True))
    if not slugs:
        raise Forbidden("Reading the audit trail needs the lead or auditor role in a team.")
    return [*slugs, ""] if access.teams_of(user, Role.ADMIN).exists() else slugs


def events_for(user: User, filters: query.Filters) -> QuerySet[AuditEvent]:
    return query.select(filters, audited_teams(user))


def event_for(user: User, seq: int) -> AuditEvent:
    event = events_for(user, query.Filters()).filter(seq=seq).first()
    if event is None:
        raise NotFound(f"There is no event {seq} in the teams that you audit.")
    return event


def may_erase(user: User, event: AuditEvent) -> bool:
    """An admin may erase in their own teams; only a superuser may erase hub-wide events."""
    return (
        access.is_superuser(user)
        or access.teams_of(user, Role.ADMIN).filter(slug=event.team).exists()
    )


def erase_detail(user: User, seq: int, reason: str) -> None:
    event = event_for(user, seq)
    if not may_erase(user, event):
        needed = f"the admin role in the team {event.team}" if event.team else "a superuser"
        raise Forbidden(f"Erasing this event's detail needs {needed}.")
    actions.erase_detail(user.actor, seq, reason)


def may_start_check(user: User) -> bool:
    return access.teams_of(user, Role.LEAD).exists()


def start_full_check(user: User) -> None:
    """The first step is taken here, which on a short trail is all of it. A runner does the rest."""
    if not may_start_check(user):
        raise Forbidden("Starting a full check needs the lead role in a team.")
    actions.start_full_check(user.actor, [team.slug for team in access.teams_of(user, Role.LEAD)])
    integrity.step()


@trail.action()
def note_export(user: User, team: str, detail: Mapping[str, Any]) -> None:
    """Record a download in each team whose events it may hold."""
    every_team = ["", *Team.objects.values_list("slug", flat=True)]
    for slug in [team] if team else audited_teams(user) or every_team:
        trail.record(user.actor, Action.AUDIT_EXPORTED, team=slug, detail=detail)
