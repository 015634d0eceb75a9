"""Reads the rules, grants and halts in force from the database, for any kind of agent."""

import os
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

from django.conf import settings
from django.db.models import Q

from reviewhub.accounts.models import Role, Team
from reviewhub.approvals.models import Grant
from reviewhub.approvals.models.rules import SPEC_COLUMNS
from reviewhub.core import sql
from reviewhub.runtime.gate.grants import Grant as GateGrant
from reviewhub.runtime.gate.judge import Policy
from reviewhub.runtime.gate.paths import Place
from reviewhub.runtime.gate.rules.ruling import ActiveRule
from reviewhub.runtime.gate.rules.spec import Spec

# Every step with a tool call runs this inside its transaction, so it is one plain statement.
# The first column says what each row is. The row for grants only says that there are some.
_POLICY = f"""
    SELECT 'rule', id, version, {sql.listed(SPEC_COLUMNS)}
    FROM approvals_rule WHERE enabled AND (team_id IS NULL OR team_id = %s)
    UNION ALL
    SELECT 'halt', id, 0, reason, agent{", NULL" * (len(SPEC_COLUMNS) - 2)}
    FROM approvals_halt WHERE team_id IS NULL OR team_id = %s
    UNION ALL
    SELECT 'grants', 0, 0{", NULL" * len(SPEC_COLUMNS)}
    WHERE EXISTS (SELECT 1 FROM approvals_grant WHERE session = %s AND revoked_at IS NULL)
    ORDER BY 2
"""


def policy_for(
    team: Team,
    agent: str,
    session: str,
    authors: Collection[int],
    place: Place,
    requester: str = "",
    context: dict[str, Any] | None = None,
    other_names: Sequence[str] = (),
) -> Policy:
    """`authors` are the ids of the accounts whose own work the session is.

    Halts, and rules that deny or ask, also hold under the agent's `other_names`.
    """
    rules: list[ActiveRule] = []
    halt = ""
    grants: tuple[GateGrant, ...] = ()
    for kind, *row in sql.fetch(_POLICY, [team.pk, team.pk, session]):
        if kind == "rule":
            rules += _rule(*row).for_agent(agent, other_names)
        elif kind == "halt":
            if not halt and row[3] in ("", agent, *other_names):
                halt = f"An admin has halted calls with effects. {row[2]}".strip()
        else:
            grants = _grants(team, session, authors)
    return Policy(agent, team.slug, place, tuple(rules), grants, halt, requester, context or {})


def workspace() -> Place:
    """Where the paths in the calls of the hub's own agents start from."""
    folder = os.path.realpath(os.path.join(settings.REVIEWHUB_HOME, "workspace"))
    return Place(folder, os.path.expanduser("~"), local=True)


@lru_cache(maxsize=4096)
def _rule(pk: int, version: int, *columns: Any) -> ActiveRule:
    values: dict[str, Any] = dict(zip(SPEC_COLUMNS, columns, strict=True))
    values["needs_reason"] = bool(values["needs_reason"])  # SQLite gives 0 or 1
    return ActiveRule(pk, version, Spec(**values))


def _grants(team: Team, session: str, authors: Collection[int]) -> tuple[GateGrant, ...]:
    # A grant lasts only while its giver could still make the same decision.
    is_reviewer = Q(
        granted_by__memberships__team=team, granted_by__memberships__role__in=Role.REVIEWER.held_by
    )
    grants = Grant.objects.active().filter(
        is_reviewer | Q(granted_by__is_superuser=True),
        granted_by__is_active=True,
        team=team,
        session=session,
    )
    if not team.allow_self_approval:
        grants = grants.exclude(granted_by__in=authors).exclude(granted_by__programs__in=authors)
    rows = grants.select_related("granted_by").defer("scope_values").order_by("pk")
    return tuple(dict.fromkeys(each.as_record() for each in rows))
