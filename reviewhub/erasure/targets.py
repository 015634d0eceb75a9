"""The threads and outside calls that an erasure takes whole, and what is tied to them."""

from collections.abc import Collection
from dataclasses import dataclass, field

from django.db.models import Q, QuerySet

from reviewhub.approvals.models import ApprovalRequest
from reviewhub.audit.calls.summary import THREAD_BEGINNINGS
from reviewhub.audit.models import AuditEvent, action_in
from reviewhub.core import db
from reviewhub.erasure.plan import ErasureRequest
from reviewhub.refusals import NotFound
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.threads.models import Thread

_GONE = (Action.THREAD_PRUNED, Action.THREAD_ERASED)


@dataclass
class Targets:
    """Kept from one round of an erasure to the next, to find rows that are written meanwhile."""

    families: set[str] = field(default_factory=set)
    # By team and id, the event after which each thread began: an id can be used again.
    began_after: dict[tuple[str, str], int] = field(default_factory=dict)
    calls: set[str] = field(default_factory=set)

    @classmethod
    def of_thread(cls, erasure: ErasureRequest, public_id: str) -> "Targets":
        """A thread that was pruned is still found, by its events."""
        targets, public_id = cls(), codec.column_text(public_id.strip())
        found = erasure.within(Thread.objects.filter(public_id=public_id))
        targets.add(list(found.values_list("pk", flat=True)))
        if public_id and not targets.families:
            events = erasure.within(AuditEvent.objects.filter(thread=public_id))
            for team in events.values_list("team", flat=True).distinct():
                targets.began_after |= {(team, id): 0 for id in _pruned_family(team, public_id)}
        if not targets.began_after:
            raise NotFound(f"There is no thread {public_id[:200]!r} that you can erase.")
        return targets

    def add(self, threads: Collection[int]) -> None:
        """Each with its whole family: forks share a past, and look out for each other's calls."""
        rows = Thread.objects.filter(pk__in=db.value_list(threads, "bigint"))
        self.families.update(rows.values_list("family", flat=True))
        for team, public_id in self.threads().values_list("team__slug", "public_id"):
            if (team, public_id) not in self.began_after:
                gone = AuditEvent.objects.filter(action_in(_GONE), thread=public_id)
                endings = gone.values_list("seq", flat=True)
                self.began_after[team, public_id] = max(endings, default=0)

    def threads(self) -> QuerySet[Thread]:
        return Thread.objects.filter(family__in=db.value_list(self.families, "text"))

    def requests(self) -> QuerySet[ApprovalRequest]:
        of_calls = Q(thread=None, story__in=db.value_list(self.calls, "text"))
        return ApprovalRequest.objects.filter(Q(thread__in=self.threads()) | of_calls)

    def events(self) -> QuerySet[AuditEvent]:
        """If an id was used before, the earlier thread's too: filter with `is_target_event`."""
        ids = db.value_list({public_id for _, public_id in self.began_after}, "text")
        calls = db.value_list(self.calls, "text")
        return AuditEvent.objects.filter(Q(thread__in=ids) | Q(call__in=calls))

    def is_target_event(self, seq: int, team: str, thread: str) -> bool:
        return not thread or seq > self.began_after.get((team, thread), seq)


def _pruned_family(team: str, public_id: str) -> set[str]:
    """Its id and its relatives', from the events of forks.

    A relative whose id has been used again is left out, since that id also names another thread.
    """
    forks = AuditEvent.objects.filter(team=team, action=Action.THREAD_FORKED)
    pairs = [{event.thread, event.data.get("from", event.thread)} for event in forks.iterator()]
    family, newest = set[str](), {public_id}
    while newest:
        family |= newest
        related = {id for pair in pairs if pair & newest for id in pair} - family
        newest = {id for id in related if _times_begun(id) == 1}
    return family


def _times_begun(public_id: str) -> int:
    return AuditEvent.objects.filter(action_in(THREAD_BEGINNINGS), thread=public_id).count()
