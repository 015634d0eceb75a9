"""What the hub's rules, halts and grants say of a proposed call, whatever kind of agent made it."""

import os
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from django.conf import settings
from django.db.models import Q

from reviewhub.accounts.models import Team
from reviewhub.approvals.models import Grant
from reviewhub.approvals.models.rules import SPEC_COLUMNS
from reviewhub.core import sql
from reviewhub.runtime.gate.judge import Proposal, Standing
from reviewhub.runtime.gate.rules.conditions import Facts
from reviewhub.runtime.gate.rules.paths import Place
from reviewhub.runtime.gate.rules.ruling import InForce, rule_on
from reviewhub.runtime.gate.rules.spec import Spec

# Every call pays for this, so it is one plain query. Nothing is kept between calls but what is
# compiled, so a change counts in every process from its commit. A halt is a row with version 0,
# and a row with id 0 says that the session has a grant to look at.
_STANDING = f"""
    SELECT id, version, {", ".join(f'"{name}"' for name in SPEC_COLUMNS)}
    FROM approvals_rule WHERE enabled AND (team_id IS NULL OR team_id = %s)
    UNION ALL
    SELECT id, 0, reason{", NULL" * (len(SPEC_COLUMNS) - 1)}
    FROM approvals_halt WHERE agent IN ('', %s) AND (team_id IS NULL OR team_id = %s)
    UNION ALL
    SELECT 0, 0{", NULL" * len(SPEC_COLUMNS)} WHERE EXISTS (
        SELECT 1 FROM approvals_grant WHERE session = %s AND scope = %s AND revoked_at IS NULL
    )
    ORDER BY 1
"""


def standing(
    team: Team,
    agent: str,
    session: str,
    proposal: Proposal,
    authors: Collection[int] = (),
    place: Place | None = None,
) -> Standing:
    """`authors` are the ids of the people whose own work the session is.

    `place` is where an outside agent's paths start from. The hub's own agents use its workspace.
    """
    rules, halt, granted = _read(team, agent, session, proposal.scope)
    call = proposal.arguments, agent, proposal.tool, team.slug, proposal.risk, proposal.read_only
    ruling = rule_on(rules, Facts(*call, place or workspace()))
    grant = _grant(team, session, proposal.scope, authors) if granted and proposal.scope else None
    return Standing(ruling, grant.actor if grant else None, halt)


def workspace() -> Place:
    folder = os.path.realpath(os.path.join(settings.REVIEWHUB_HOME, "workspace"))
    return Place(folder, os.path.expanduser("~"), local=True)


def in_force(team: Team) -> list[InForce]:
    """The team's rules and the hub's."""
    return _read(team, "", "", "")[0]


def _read(team: Team, agent: str, session: str, scope: str) -> tuple[list[InForce], str, bool]:
    """The rules, why this agent is halted if it is, and whether there is a grant to look at."""
    found = sql.fetch(_STANDING, [team.pk, agent, team.pk, session, scope])
    rows = [row for row in found if row[0]]
    halts = (f"An admin has halted calls with effects. {row[2]}" for row in rows if not row[1])
    return [_rule(*row) for row in rows if row[1]], next(halts, "").strip(), rows != found


@lru_cache(maxsize=4096)
def _rule(pk: int, version: int, *columns: Any) -> InForce:
    values: dict[str, Any] = dict(zip(SPEC_COLUMNS, columns, strict=True))
    values["needs_reason"] = bool(values["needs_reason"])  # SQLite gives 0 or 1
    return InForce(pk, version, Spec(**values))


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
