"""Proves that the gate is on, by sending a real call through a team's real rules.

It all happens in a transaction that is rolled back: nobody sees a card, and nothing is kept.
"""

import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.test.utils import override_settings

from reviewhub.accounts.models import Membership, Role, Team, User
from reviewhub.approvals.actions import decide
from reviewhub.audit import trail
from reviewhub.runner.actions import start_thread
from reviewhub.runner.advance import advance
from reviewhub.runner.catalog import catalog
from reviewhub.threads.models import Thread

runs: Counter[str] = Counter()


class GateFault(Exception):
    """The canary did not behave as a gated call must."""


class _Undo(Exception):
    pass


@contextmanager
def rolled_back() -> Iterator[None]:
    with suppress(_Undo), trail.action():
        yield
        raise _Undo


def prove(team: Team | None) -> bool:
    """Raise `GateFault` unless the gate holds. False if a rule or a halt keeps it from opening."""
    with override_settings(REVIEWHUB_AGENTS=Path(__file__).parent):
        catalog()  # loaded before the transaction takes any lock
        with rolled_back():
            team = team or Team.objects.create(slug=_unique(), name="Canary")
            starter = _member(team)
            _send(starter, team, "deny")
            opened = _send(starter, team, "allow_once")
    return opened


def _send(starter: User, team: Team, decision: str) -> bool:
    """Start a canary and decide its call. Returns whether it ran."""
    name = _unique()
    thread = start_thread(starter, "doctor-canary", {"name": name}, team)
    advance(thread.pk)
    if runs[name]:
        raise GateFault("a high-risk call ran with nobody asked. Look for too wide an allow rule")
    request = thread.requests.first()
    if request is None:
        if thread.calls.filter(status="denied").exists():
            return False
        raise GateFault(f"the call raised no request. {Thread.objects.get(pk=thread.pk).error}")
    for _ in range(1 if decision == "deny" else request.approvals_needed):
        decide(_member(team), request, decision, reason="A check by `doctor`.", channel="terminal")
    advance(thread.pk)
    thread.refresh_from_db()
    held = thread.active and not runs[name]
    if runs[name] != (decision == "allow_once") and not held:
        raise GateFault(f"the call ran {runs[name]} times after {decision}. {thread.error}")
    return bool(runs[name])


def _member(team: Team) -> User:
    user = User.objects.create(username=_unique())
    Membership.objects.create(user=user, team=team, role=Role.ADMIN)
    return user


def _unique() -> str:
    return f"canary-{secrets.token_hex(6)}"
