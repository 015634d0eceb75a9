"""The details in the trail that an erasure removes."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from reviewhub.audit import actions, trail
from reviewhub.audit.models import AuditEvent
from reviewhub.erasure.plan import ErasureRequest, Plan, some_of
from reviewhub.erasure.reading import Progress, as_text, pages
from reviewhub.erasure.targets import Targets
from reviewhub.erasure.text import Text
from reviewhub.refusals import Conflict
from reviewhub.runtime.basics.audit_actions import Action

_HEADER = ("actor_name", "subject", "thread", "call", "agent", "tool")
_RECEIPTS = (Action.AUDIT_ERASED, Action.THREAD_ERASED)


def find(erasure: ErasureRequest, targets: Targets, plan: Plan, progress: Progress) -> None:
    """By text, details that are without it stay: they are the record of what was approved."""
    found = _holding(erasure, erasure.text, plan, progress) if erasure.text else {}
    theirs = targets.events().exclude(action__in=_RECEIPTS).exclude(detail=None)
    for seq, team, thread, detail in theirs.values_list("seq", "team", "thread", "detail"):
        wanted = erasure.text.is_cut_off_in(detail or "") if erasure.text else detail != "{}"
        if wanted and targets.is_target_event(seq, team, thread):
            found[seq] = team
    plan.add("Details of events", found, partial(_erase, erasure))


def _holding(erasure: ErasureRequest, text: Text, plan: Plan, progress: Progress) -> dict[int, str]:
    found: dict[int, str] = {}
    in_header: list[int] = []
    for page in pages(
        erasure.within(AuditEvent.objects.all()), ["detail", "team", *_HEADER], progress
    ):
        if text.is_in(as_text([value for row in page for value in row[1:]])):
            found |= {row[0]: row[2] for row in page if text.is_in(row[1] or "")}
            in_header += [row[0] for row in page if text.is_in(as_text(row[2:]))]
    if in_header:
        plan.kept.append(
            f"The headers of events: {some_of(in_header)}. The text is in an id, or in the name of "
            "a team, a person, a rule, an agent or a tool. The chain would break without it."
        )
    return found


@trail.action()
def _erase(erasure: ErasureRequest, numbers: Sequence[int]) -> None:
    for seq in numbers:
        with suppress(Conflict):  # somebody else has just erased it
            actions.erase_detail(erasure.actor, seq, erasure.reason, erasure.hide)
