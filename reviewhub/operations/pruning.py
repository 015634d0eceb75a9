"""Deleting old history. A fork shares its past, so a family goes whole or not at all."""

import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from reviewhub.approvals.models import ApprovalRequest, Grant, RequestStatus
from reviewhub.audit import trail
from reviewhub.files.models import File, Holding
from reviewhub.operations import exporting
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.threads.models import ACTIVE, SEARCH_INDEX, Thread

# Small, because on SQLite every other writer waits for a batch.
_FAMILIES = 20
_REQUESTS = 200
_FILES = 20


@dataclass
class Pruned:
    threads: int = 0
    families: int = 0
    requests: int = 0  # of outside agents


def prune(
    actor: Actor,
    cutoff: datetime,
    *,
    archive: Path | None = None,
    dry_run: bool = False,
    progress: Callable[[Pruned], None] = lambda _: None,
) -> Pruned:
    """Delete what has lain finished since before `cutoff`, after writing it to `archive`."""
    done = Pruned()
    if archive and not dry_run:
        archive.mkdir(mode=0o700, parents=True, exist_ok=True)
    for threads in _old_families(cutoff):
        if not dry_run:
            for thread in threads if archive else ():
                # An id can be used again once it is free, and two can be spelt alike in a name.
                name = f"{thread.pk}-{exporting.file_name(thread)}"
                _write(archive, name, exporting.export_thread(thread))
            threads = _delete_families(actor, threads, archived=bool(archive))
        done.threads += len(threads)
        done.families += len({thread.family for thread in threads})
        progress(done)
    if not dry_run:
        delete_unheld_files()
    old, after = _old_requests(cutoff), 0
    while ids := list(old.filter(pk__gt=after).values_list("pk", flat=True)[:_REQUESTS]):
        after, batch = ids[-1], old.filter(pk__in=ids)
        if not dry_run:
            _write(archive, f"requests-{ids[0]}-{after}.json", exporting.export_requests(batch))
        done.requests += len(ids) if dry_run else _delete_requests(actor, batch, bool(archive))
        progress(done)
    return done


def _old_families(cutoff: datetime) -> Iterator[list[Thread]]:
    """Batches of whole families in which no thread is active or has changed since the cutoff."""
    alive = Q(status__in=ACTIVE) | Q(updated_at__gte=cutoff)
    roots = Thread.objects.filter(forked_from=None).exclude(alive).order_by("pk")
    after = 0
    while found := dict(roots.filter(pk__gt=after).values_list("pk", "family")[:_FAMILIES]):
        after = max(found)
        rows = Thread.objects.filter(family__in=found.values()).select_related("team", "starter")
        threads = list(rows.order_by("pk"))
        kept = {thread.family for thread in threads if thread.active or thread.updated_at >= cutoff}
        yield [thread for thread in threads if thread.family not in kept]


@trail.action()
def _delete_families(actor: Actor, seen: list[Thread], *, archived: bool) -> list[Thread]:
    """Delete each family that is still exactly as it was seen, and so as it was archived."""
    rows = Thread.objects.filter(family__in={thread.family for thread in seen})
    # A follow-up, retry or fork locks its thread: one under way keeps its family, and one that
    # comes later finds the thread gone.
    locked = set(rows.select_for_update(no_key=True, skip_locked=True).values_list("pk", flat=True))
    # Read again under the locks, to see a fork that committed while they were being taken.
    now = set(rows.values_list("family", "pk", "status", "tip", "updated_at"))
    then = {(t.family, t.pk, t.status, t.tip, t.updated_at) for t in seen if t.pk in locked}
    kept = {family for family, *_ in now ^ then}
    deleted = [thread for thread in seen if thread.pk in locked and thread.family not in kept]
    delete_threads(actor, deleted, Action.THREAD_PRUNED, archived=archived)
    return deleted


def delete_threads(actor: Actor, threads: list[Thread], action: Action, **detail: object) -> None:
    """Part of an action that has locked these threads, which are whole families."""
    Thread.objects.filter(pk__in=[thread.pk for thread in threads]).delete()
    for thread in threads:
        SEARCH_INDEX.mark_stale(thread.pk)
        trail.record(actor, action, **thread.about, detail={"status": thread.status, **detail})


def delete_unheld_files() -> None:
    while _delete_some_unheld_files():
        pass


@transaction.atomic
def _delete_some_unheld_files() -> int:
    """A batch of the files that no thread holds. Returns how many were found."""
    unheld = File.objects.filter(~Exists(Holding.objects.filter(file=OuterRef("pk"))))
    # A thread that is taking up a file has locked it, and one that comes later stores it anew.
    locked = list(unheld.select_for_update(skip_locked=True).values_list("pk", flat=True)[:_FILES])
    # Asked again under the locks, to see a holding that committed while they were being taken.
    unheld.filter(pk__in=locked).only("pk").delete()
    return len(locked)


def _old_requests(cutoff: datetime) -> QuerySet[ApprovalRequest]:
    """Outside agents' settled requests, except those that a grant in force stands on."""
    rows = ApprovalRequest.objects.filter(thread=None, settled_at__lt=cutoff)
    granted = Exists(Grant.objects.active().filter(request=OuterRef("pk")))
    return rows.exclude(status=RequestStatus.PENDING).exclude(granted).order_by("pk")


@trail.action()
def _delete_requests(actor: Actor, batch: QuerySet[ApprovalRequest], archived: bool) -> int:
    locked = batch.select_for_update(no_key=True, skip_locked=True, of=["self"])
    teams = dict(locked.values_list("pk", "team__slug"))
    ApprovalRequest.objects.filter(pk__in=teams).delete()
    for team, count in Counter(teams.values()).items():
        detail = {"requests": count, "archived": archived}
        trail.record(actor, Action.HISTORY_PRUNED, team=team, detail=detail)
    return len(teams)


def _write(folder: Path | None, name: str, pieces: Iterator[bytes]) -> None:
    """The file is whole and on disk before anything is deleted."""
    if folder is None:
        return
    handle, draft = tempfile.mkstemp(dir=folder, suffix=".part")
    try:
        with open(handle, "wb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(handle)
        os.replace(draft, folder / name)
    finally:
        Path(draft).unlink(missing_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
