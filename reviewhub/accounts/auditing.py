"""Who may read the audit trail, and who may erase from it."""

from collections.abc import Mapping
from typing import Any

from django.db.models import QuerySet

from reviewhub.accounts import access
from reviewhub.accounts.models import Role, User
from reviewhub.audit import actions, query, trail
from reviewhub.audit.models import AuditEvent
from reviewhub.refusals import Forbidden, NotFound
from reviewhub.runtime.basics.audit_actions import Action


def audited_teams(user: User) -> list[str] | None:
    """The `teams` for `query.select`: those the user leads, and hub-wide events for an admin."""
    if access.is_superuser(user):
        return None
    slugs = list(access.teams_of(user, Role.LEAD).values_list("slug", flat=True))
    if not slugs:
        raise Forbidden("Reading the audit trail needs the lead role in a team.")
    return [*slugs, ""] if access.teams_of(user, Role.ADMIN).exists() else slugs


def events_for(user: User, filters: query.Filters) -> QuerySet[AuditEvent]:
    return query.select(filters, audited_teams(user))


def event_for(user: User, seq: int) -> AuditEvent:
    event = events_for(user, query.Filters()).filter(seq=seq).first()
    if event is None:
        raise NotFound(f"There is no event {seq} in the teams that you lead.")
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


@trail.action()
def note_export(user: User, team: str, detail: Mapping[str, Any]) -> None:
    """Record a download in each team whose events it may hold."""
    for slug in [team] if team else audited_teams(user) or [""]:
        trail.record(user.actor, Action.AUDIT_EXPORTED, team=slug, detail=detail)
