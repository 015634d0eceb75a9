"""What an erasure did, or would do. Nothing in it repeats the text."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from django.db import connection

from reviewhub.audit import trail
from reviewhub.erasure import threads
from reviewhub.erasure.plan import Order, Plan
from reviewhub.runtime.basics.audit_actions import Action

_IDS = (
    "Ids stay in the trail, with who did what, when and with which tool. "
    "A thread's id is among them, even if it names a customer."
)
_COPIES = (
    "Earlier backups, exports and archives are unchanged, and restoring a backup brings everything "
    "back. What was already sent stays where it went: mail, Slack, webhooks, push messages, a "
    "SIEM, a model's provider, and logs outside the data folder."
)
_POSTGRESQL = (
    "PostgreSQL keeps deleted bytes in its files until it reuses the space, and in its write-ahead "
    "log, replicas and base backups. VACUUM FULL rewrites the files."
)
_UNREAD = "Text in a picture, a scan or a locked PDF, and text in base64, cannot be found."
_OWN_TEAMS = (
    "Only your own teams were searched, and a secret matches only when given whole. A superuser's "
    "erasure also covers what is no team's: hub-wide events, tokens, sign-in records, logs, the "
    "workspace, and mail that is about no request."
)
_NOT_TIED = (
    "What a thread's tools wrote, as in the workspace, stays. So does an item in a hosted graph's "
    "store that another thread wrote last. Erase by text to find these."
)


@dataclass
class Receipt:
    order: Order
    dry_run: bool
    kept: list[str] = field(default_factory=list)
    is_unfinished: bool = False
    _things: defaultdict[str, dict[Any, str]] = field(default_factory=lambda: defaultdict(dict))

    def add(self, plan: Plan) -> None:
        for step in plan.steps:
            self._things[step.noun] |= step.teams

    def leave_unfinished(self, why: str) -> None:
        self.is_unfinished = True
        self.kept.append(f"{why} Erase again to finish.")

    @property
    def counts(self) -> dict[str, int]:
        first = sorted(self._things, key=lambda noun: (noun != threads.NOUN, noun))
        return {noun: len(self._things[noun]) for noun in first}

    @property
    def thread_ids(self) -> list[str]:
        return [self.order.hide(each) for each in self._things.get(threads.NOUN, ())]

    @property
    def notes(self) -> list[str]:
        """What no erasure reaches."""
        notes = [_IDS, _COPIES, _UNREAD if self.order.text else _NOT_TIED]
        notes += [_OWN_TEAMS] if self.order.text and self.order.teams is not None else []
        return notes + ([_POSTGRESQL] if connection.vendor == "postgresql" else [])

    @trail.action()
    def record(self) -> None:
        """In each team that lost something. If none did, in those that were searched."""
        teams: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for noun, things in self._things.items():
            for team in things.values():
                teams[team][noun] += 1
        order = self.order
        searched = [""] if order.teams is None else [team.slug for team in order.teams]
        for team in sorted(teams or searched):
            detail = {"by": "text" if order.text else "thread", "reason": order.reason}
            left = {"erased": teams[team], "places_left": len(self.kept)}
            trail.record(order.actor, Action.DATA_ERASED, team=team, detail=detail | left)
