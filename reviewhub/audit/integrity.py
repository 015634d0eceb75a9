"""The hub's own check of its trail: each new event soon, and the old ones over and over.

Any process may take the next step. Of two that take the same one, only the first is kept.
"""

import logging
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

from django.db import IntegrityError, transaction
from django.utils import timezone

from reviewhub.audit import chain, stored, trail
from reviewhub.audit.calls import table
from reviewhub.audit.chain import Link
from reviewhub.audit.models import Integrity, SignedHead
from reviewhub.audit.signals import found_broken
from reviewhub.audit.verify import Broken
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.audit_actions import Action

log = logging.getLogger(__name__)

STEP = 2000  # events
# Of old events, when nobody has asked for a full check: an idle hub should stay nearly idle.
SLOW_STEP = 250
_TOO_OLD = timedelta(seconds=30)
_VERIFIER = Actor("system", "verifier", "the hub’s own check")


def state() -> Integrity:
    return Integrity.objects.get_or_create(pk=1)[0]


def fresh_state() -> Integrity:
    """For a page. If no runner has checked lately, this process takes a step."""
    now = state()
    if now.checked_at is None or timezone.now() - now.checked_at > _TOO_OLD:
        step()
        return state()
    return now


def restart() -> None:
    """Begin a pass at the first event, at full speed."""
    now = state()
    if not now.hurried:  # or a second click would throw away the first one's work
        now.hurried, (now.pass_seq, now.pass_hash) = True, chain.START
        if not _save(now):
            restart()


def step() -> bool:
    """Verify some new events and some old ones. True if the next step should follow at once."""
    now, head = state(), trail.head()
    known_break = now.broken_at
    try:
        if not now.hurried and now.broken_at is None:
            newest = Link(now.newest_seq, bytes(now.newest_hash))
            now.newest_seq, now.newest_hash = _verify(now, newest, STEP, head)
        _go_on_with_pass(now, head)
        error = None
    except Broken as broken:
        error = broken
        now.broken_at, now.problem, now.hurried = broken.seq, str(broken), False
        now.pass_seq, now.pass_hash = chain.START
    if _save(now) and error and (known_break is None or error.seq < known_break):
        _raise_alarm(error)
    return now.hurried or (now.broken_at is None and now.newest_seq < head.seq)


def check_events(numbers: Iterable[int]) -> Broken | None:
    """Verify these events as they stand now, and let the whole hub know if one is bad."""
    try:
        stored.verify_events(numbers)
    except Broken as broken:
        now = state()
        if now.broken_at is None or broken.seq < now.broken_at:
            now.broken_at, now.problem = broken.seq, str(broken)
            now.pass_seq, now.pass_hash = chain.START
            if _save(now):
                _raise_alarm(broken)
        return broken
    return None


def _go_on_with_pass(now: Integrity, head: Link) -> None:
    start = Link(now.pass_seq, bytes(now.pass_hash))
    reached = _verify(now, start, STEP if now.hurried else SLOW_STEP, head)
    table.recheck(start.seq, reached.seq)
    now.pass_seq, now.pass_hash = reached
    if reached.seq > now.newest_seq:
        now.newest_seq, now.newest_hash = reached
    if reached.seq >= head.seq:
        now.pass_seq, now.pass_hash = chain.START
        now.passed_at, now.hurried, now.broken_at, now.problem = timezone.now(), False, None, ""


def _verify(now: Integrity, after: Link, count: int, head: Link) -> Link:
    """Even a chain that was computed anew fails here, since it misses what was seen before."""
    last = min(after.seq + count, head.seq)
    anchors = [Link(now.newest_seq, bytes(now.newest_hash))]
    signed = SignedHead.objects.filter(seq__gt=after.seq)
    anchors += [
        each.head for each in (signed if last == head.seq else signed.filter(seq__lte=last))
    ]
    return stored.verify_stretch(after, last, head, anchors)


def _save(now: Integrity) -> bool:
    values = {field.name: getattr(now, field.name) for field in Integrity._meta.fields}
    values |= {"revision": now.revision + 1, "checked_at": timezone.now()}
    return bool(Integrity.objects.filter(pk=1, revision=now.revision).update(**values))


def _raise_alarm(error: Broken) -> None:
    log.error("%s", error)
    with transaction.atomic():
        found_broken.send(Integrity, error=error)
    # Nothing can be appended if the head's row was set back.
    with suppress(IntegrityError), trail.action():
        subject = chain.subject_of(error.seq)
        trail.record(_VERIFIER, Action.AUDIT_BROKEN, subject=subject, detail={"error": str(error)})
