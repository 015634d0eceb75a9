"""What an erasure did, or would do. Nothing in it repeats the text."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from django.db import connection

from reviewhub.audit import trail
from reviewhub.erasure import threads
from reviewhub.erasure.plan import ErasureRequest, Plan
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
    "workspace, and mail that a tool composed. You reach only mail about your teams' requests, and "
    "mail whose whole subject and body an erased thread passed to a tool."
)
_NO_LOGS = "Logs belong to no team, so they were not searched. A superuser's erasure covers them."
_NOT_TIED = (
    "What a thread's tools wrote, such as a file in the workspace or mail that they composed, "
    "stays. So does an item in a hosted graph's store that another thread wrote last. Erase by "
    "text to find these."
)


@dataclass
class Receipt:
    erasure: ErasureRequest
    dry_run: bool
    kept: list[str] = field(default_factory=list)
    is_unfinished: bool = False
    _things: defaultdict[str, dict[Any, str]] = field(default_factory=lambda: defaultdict(dict))
    _places: dict[str, list[str]] = field(default_factory=dict)

    def add(self, plan: Plan) -> None:
        self._places |= plan.places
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
    def thread_list(self) -> list[tuple[str, str]]:
        """Each thread's id, and why a text takes it. A quotation could give a secret away."""
        ids = self._things.get(threads.NOUN, ())
        return [(self.erasure.hide(each), self._why(each)) for each in ids]

    def _why(self, public_id: str) -> str:
        if places := self._places.get(public_id):
            return f"found in its {'; '.join(places)}"
        return "in the family of a thread that has the text" if self.erasure.text else ""

    @property
    def notes(self) -> list[str]:
        """What no erasure reaches."""
        notes = [_IDS, _COPIES, _UNREAD if self.erasure.text else _NOT_TIED]
        if self.erasure.teams is not None:
            notes.append(_OWN_TEAMS if self.erasure.text else _NO_LOGS)
        return notes + ([_POSTGRESQL] if connection.vendor == "postgresql" else [])

    @trail.action()
    def record(self) -> None:
        """Write `data.erased` in each team that lost something, or else in each one searched."""
        teams: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for noun, things in self._things.items():
            for team in things.values():
                teams[team][noun] += 1
        erasure = self.erasure
        searched = [""] if erasure.teams is None else [team.slug for team in erasure.teams]
        for team in sorted(teams or searched):
            detail = {"by": "text" if erasure.text else "thread", "reason": erasure.reason}
            left = {"erased": teams[team], "places_left": len(self.kept)}
            trail.record(erasure.actor, Action.DATA_ERASED, team=team, detail=detail | left)
