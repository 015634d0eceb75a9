"""The hub's own check of its trail: each new event soon, and the old ones over and over.

Any process may take the next step. Of two that take the same one, only the first is kept.
"""

import logging
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

from django.db import IntegrityError, connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from reviewhub.audit import chain, stored, trail
from reviewhub.audit.calls import table
from reviewhub.audit.chain import Link
from reviewhub.audit.models import AuditEvent, Integrity, SignedHead
from reviewhub.audit.signals import found_broken
from reviewhub.audit.verify import Broken
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.audit_actions import Action

log = logging.getLogger(__name__)

STEP = 2000  # events
# Of old events, when nobody has asked for a full check: an idle hub should stay nearly idle.
SLOW_STEP = 250
_TOO_OLD = timedelta(seconds=30)
_INCIDENTS = (
    *(Action.AUDIT_BROKEN, Action.AUDIT_INTACT_AGAIN),
    *(Action.AUDIT_CALLS_MENDED, Action.HUB_RESTORED),
)
_VERIFIER = Actor("system", "verifier", "the hub’s own check")


def state() -> Integrity:
    return Integrity.objects.get_or_create(pk=1)[0]


def fresh_state() -> Integrity:
    """For a page. If no runner has checked lately, this process takes a step."""
    progress = state()
    if progress.checked_at is None or timezone.now() - progress.checked_at > _TOO_OLD:
        step()
        return state()
    return progress


def known_problem() -> str:
    """Why the trail is broken, if the hub's check has found it so."""
    problems = Integrity.objects.values_list("problem", flat=True)
    return (problems.first() or "") if _is_upgraded() else ""


def incidents() -> QuerySet[AuditEvent]:
    """Newest first. They belong to no team, but bear on every team's trail."""
    return AuditEvent.objects.filter(action__in=_INCIDENTS).order_by("-seq")


def remembered_links() -> list[Link]:
    """What the hub has seen and signed of its chain."""
    if not _is_upgraded():
        return []
    seen = Integrity.objects.values_list("newest_seq", "newest_hash")
    signed = SignedHead.objects.values_list("seq", "hash")
    return [Link(seq, bytes(hash)) for seq, hash in (*seen, *signed)]


def restart() -> None:
    """Begin a pass at the first event, at full speed."""
    progress = state()
    if not progress.full_check:  # or a second click would throw away the first one's work
        progress.full_check, (progress.pass_seq, progress.pass_hash) = True, chain.START
        if not _save(progress):
            restart()


def step() -> bool:
    """Verify some new events and some old ones. True if the next step should follow at once."""
    progress, head = state(), trail.head()
    known_break = progress.broken_at
    try:
        if not progress.full_check and progress.broken_at is None:
            newest = Link(progress.newest_seq, bytes(progress.newest_hash))
            progress.newest_seq, progress.newest_hash = _verify(progress, newest, STEP, head)
        _go_on_with_pass(progress, head)
        error = None
    except Broken as broken:
        error = broken
        progress.broken_at, progress.problem, progress.full_check = broken.seq, str(broken), False
        progress.pass_seq, progress.pass_hash = chain.START
    if _save(progress):
        if error and (known_break is None or error.seq < known_break):
            _raise_alarm(error)
        elif known_break is not None and progress.broken_at is None:
            with trail.action():
                trail.record(_VERIFIER, Action.AUDIT_INTACT_AGAIN)
    return progress.full_check or (progress.broken_at is None and progress.newest_seq < head.seq)


def check_events(numbers: Iterable[int]) -> Broken | None:
    """Verify these events as they stand now, and let the whole hub know if one is bad."""
    try:
        stored.verify_events(numbers)
    except Broken as broken:
        progress = state()
        if progress.broken_at is None or broken.seq < progress.broken_at:
            progress.broken_at, progress.problem = broken.seq, str(broken)
            progress.pass_seq, progress.pass_hash = chain.START
            if _save(progress):
                _raise_alarm(broken)
        return broken
    return None


def _is_upgraded() -> bool:
    """The `audit` command also reads a hub of version 0.1, which has no check of its own."""
    return Integrity._meta.db_table in connection.introspection.table_names()


def _go_on_with_pass(progress: Integrity, head: Link) -> None:
    start = Link(progress.pass_seq, bytes(progress.pass_hash))
    reached = _verify(progress, start, STEP if progress.full_check else SLOW_STEP, head)
    # While the trail is broken, rows must not be rebuilt from events that may be forged.
    if progress.broken_at is None and (mended := table.recheck(start.seq, reached.seq)):
        log.error("%s rows of calls did not match the trail, and were put right.", mended)
        with trail.action():
            trail.record(_VERIFIER, Action.AUDIT_CALLS_MENDED, detail={"rows": mended})
    progress.pass_seq, progress.pass_hash = reached
    if reached.seq > progress.newest_seq:
        progress.newest_seq, progress.newest_hash = reached
    if reached.seq >= head.seq:
        progress.pass_seq, progress.pass_hash = chain.START
        progress.passed_at, progress.full_check = timezone.now(), False
        progress.broken_at, progress.problem = None, ""


def _verify(progress: Integrity, after: Link, count: int, head: Link) -> Link:
    """A recomputed chain fails too: it lacks the hashes that were verified or signed earlier."""
    last = min(after.seq + count, head.seq)
    anchors = [Link(progress.newest_seq, bytes(progress.newest_hash))]
    signed = SignedHead.objects.filter(seq__gt=after.seq)
    anchors += [
        each.head for each in (signed if last == head.seq else signed.filter(seq__lte=last))
    ]
    return stored.verify_stretch(after, last, head, anchors)


def _save(progress: Integrity) -> bool:
    values = {field.name: getattr(progress, field.name) for field in Integrity._meta.fields}
    values |= {"revision": progress.revision + 1, "checked_at": timezone.now()}
    return bool(Integrity.objects.filter(pk=1, revision=progress.revision).update(**values))


def _raise_alarm(error: Broken) -> None:
    log.error("%s", error)
    with transaction.atomic():
        found_broken.send(Integrity, error=error)
    # Nothing can be appended if the head's row was set back.
    with suppress(IntegrityError), trail.action():
        subject = chain.subject_of(error.seq)
        trail.record(_VERIFIER, Action.AUDIT_BROKEN, subject=subject, detail={"error": str(error)})
