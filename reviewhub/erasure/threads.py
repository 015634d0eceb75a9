"""Deleting threads, which may be running, with all that is stored for them."""

import json
import time
from collections.abc import Sequence
from functools import partial

from django.db import IntegrityError, OperationalError

from reviewhub.audit import trail
from reviewhub.erasure.plan import ErasureRequest, Plan, some_of
from reviewhub.erasure.reading import Progress, pages
from reviewhub.erasure.targets import Targets
from reviewhub.files.models import Holding
from reviewhub.integrations.langgraph.models import StoreItem
from reviewhub.integrations.toolboxes.calls import warn_of_erasure
from reviewhub.notifications.models import AppEvent, Delivery
from reviewhub.operations import pruning
from reviewhub.runner.actions.ending import end_thread
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.threads.models import Status, Thread

NOUN = "Threads"
_TRIES = 3
_HANG_UP_SECONDS = 1  # a runner looks four times a second for streams that nobody wants


def find(erasure: ErasureRequest, targets: Targets, plan: Plan, progress: Progress) -> None:
    _find_endings(targets, plan, progress)
    if not erasure.text:
        items = StoreItem.objects.filter(written_by__in=targets.threads())
        plan.add("Items in hosted graphs' store", dict(items.values_list("pk", "team__slug")))
    _find_files(erasure, targets, plan)
    busy = targets.threads().filter(
        status=Status.RUNNING, calls__kind="tool", calls__status="running"
    )
    if running := sorted(set(busy.values_list("public_id", flat=True))):
        plan.warnings.append(
            f"Tools are still running in: {erasure.hide(some_of(running))}. The hub stores nothing "
            "more from them, but they may write mail or files. Erase again once they have ended."
        )
    plan.add("Requests", dict(targets.requests().values_list("pk", "team__slug")))
    threads = targets.threads().order_by("pk").values_list("public_id", "team__slug")
    plan.add(NOUN, dict(threads), partial(_delete, erasure, targets))


def _find_endings(targets: Targets, plan: Plan, progress: Progress) -> None:
    """Other deliveries go with their request. One about a thread's ending has none."""
    teams = {team for team, _ in targets.began_after}
    endings = Delivery.objects.filter(event=AppEvent.ENDED, team__slug__in=teams)
    found = {
        pk: team
        for page in pages(endings, ["team__slug", "body"], progress)
        for pk, team, body in page
        if (team, json.loads(body)["data"]["thread"]) in targets.began_after
    }
    plan.add("Deliveries", found, lambda keys: Delivery.objects.filter(pk__in=keys).delete())


def _find_files(erasure: ErasureRequest, targets: Targets, plan: Plan) -> None:
    theirs = Holding.objects.filter(thread__in=targets.threads())
    others = Holding.objects.filter(file__in=theirs.values("file"))
    others = others.exclude(thread__in=targets.threads())
    shared = set(others.values_list("file", flat=True))
    files = theirs.values_list("file", "thread__team__slug")
    plan.add("Files", {file: team for file, team in files if file not in shared})
    if shared:
        known = erasure.within(others, "thread__team").values_list("thread__public_id", flat=True)
        holders = erasure.hide(some_of(sorted(set(known)))) or "in other teams"
        plan.warnings.append(
            f"Files that other threads hold too: {len(shared):,}. They go with the last of those "
            f"threads ({holders})."
        )


def _delete(erasure: ErasureRequest, targets: Targets, public_ids: Sequence[str]) -> None:
    families = set(
        targets.threads().filter(public_id__in=public_ids).values_list("family", flat=True)
    )
    for tries_left in reversed(range(_TRIES)):
        try:
            was_running = _delete_families(erasure, families)
            break
        except (IntegrityError, OperationalError):
            # A row that refers to one of them, such as a delivery, was being added just then.
            if not tries_left:
                raise
    pruning.delete_unheld_files()
    if was_running:
        time.sleep(_HANG_UP_SECONDS)  # until then, a model's reply still streams to open pages


@trail.action()
def _delete_families(erasure: ErasureRequest, families: set[str]) -> bool:
    """Each commit of a runner starts by finding its thread's row, so none can follow this one."""
    rows = Thread.objects.filter(family__in=families).select_related("team").order_by("pk")
    threads: list[Thread] = []
    while len(threads) != rows.count():  # a fork can commit while its source's lock is awaited
        threads = list(rows.select_for_update(no_key=True, of=["self"]))
    was_running = any(thread.status == Status.RUNNING for thread in threads)
    warn_of_erasure(threads)
    if not erasure.text:  # under the locks, or a running graph could write one again
        StoreItem.objects.filter(written_by__in=threads).delete()
    for thread in threads:
        if thread.active:
            end_thread(erasure.actor, thread, Status.CANCELLED, "")
        # The erasure's own event must not repeat an id that holds the text.
        thread.public_id, thread.agent = erasure.hide(thread.public_id), erasure.hide(thread.agent)
    pruning.delete_threads(erasure.actor, threads, Action.THREAD_ERASED, reason=erasure.reason)
    return was_running
