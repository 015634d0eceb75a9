"""What the hub's grants and rules say of a proposed call, whatever kind of agent made it."""

from collections.abc import Collection

from django.db.models import Q

from reviewhub.accounts.models import Team
from reviewhub.approvals.models import Grant, Halt
from reviewhub.runtime.gate import Proposal, Standing


def standing(
    team: Team, agent: str, session: str, proposal: Proposal, authors: Collection[int] = ()
) -> Standing:
    """`authors` are the ids of the people whose own work the session is."""
    grant = _grant(team, session, proposal.scope, authors) if proposal.scope else None
    halt = Halt.objects.filter(Q(team=None) | Q(team=team), agent__in=("", agent)).first()
    held = f"An admin has halted calls with effects. {halt.reason}".strip() if halt else ""
    return Standing(grant=grant.actor if grant else None, halt=held)


def _grant(team: Team, session: str, scope: str, authors: Collection[int]) -> Grant | None:
    # A grant lasts only while its giver could still make the same decision.
    grants = Grant.objects.active().filter(
        Q(granted_by__memberships__team=team) | Q(granted_by__is_superuser=True),
        granted_by__is_active=True,
        team=team,
        session=session,
        scope=scope,
    )
    if not team.allow_self_approval:
        grants = grants.exclude(granted_by__in=authors)
    return grants.select_related("granted_by").first()
