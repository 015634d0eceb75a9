"""Tells the `on_stop` hooks of a cancelled thread. Hooks run only on a runner."""

import contextvars
import logging
from datetime import timedelta

from django.utils import timezone

from reviewhub.approvals.desk import ThreadDesk
from reviewhub.core import logs
from reviewhub.refusals import Refusal
from reviewhub.runner.catalog import agent_of
from reviewhub.runner.clients import ThreadModels
from reviewhub.runner.placement import placement
from reviewhub.runner.workers import hung_bodies
from reviewhub.runtime.execution.engine import run_cancel_hooks
from reviewhub.runtime.execution.hung_bodies import Owner, current_counter
from reviewhub.runtime.execution.work import ThreadWork
from reviewhub.threads.models import StopNotice
from reviewhub.threads.queues import Queue
from reviewhub.threads.store import ThreadStore

log = logging.getLogger(__name__)

_CLAIM = timedelta(minutes=5)  # after which another runner takes it, in case this one has died
_WAIT_FOR_AGENT = timedelta(hours=1)  # its file may be slow to load, or on another runner


def deliver_due() -> None:
    due = StopNotice.objects.filter(due_at__lte=timezone.now())
    # Agent by agent, so that the notices which this runner must skip do not hide the others.
    for team, agent in due.values_list("thread__team", "thread__agent").order_by().distinct():
        of_agent = due.filter(thread__team=team, thread__agent=agent)
        for notice in of_agent.select_related("thread__team").order_by("pk")[:100]:
            queue = Queue.of(notice.thread)
            owner = Owner(queue.team, queue.agent, agent)
            if not placement.is_ours(queue.agent) or hung_bodies.is_at_limit_for(owner):
                continue
            is_claimed = due.filter(pk=notice.pk).update(due_at=timezone.now() + _CLAIM)
            if is_claimed and contextvars.copy_context().run(_deliver, notice, owner):
                notice.delete()


def _deliver(notice: StopNotice, owner: Owner) -> bool:
    """False if it should be tried again when the claim runs out."""
    current_counter.set((hung_bodies, owner))
    thread, store = notice.thread, ThreadStore(notice.thread)
    with logs.about(thread=thread.public_id, agent=thread.agent, mask=thread.mask):
        try:
            graph = agent_of(thread).target
        except Refusal as refusal:
            log.warning("Its on_stop hooks were not told of the cancel. %s", refusal.message)
            return timezone.now() - thread.updated_at > _WAIT_FOR_AGENT
        work = ThreadWork(store, ThreadDesk(store), ThreadModels(thread))
        run_cancel_hooks(graph, work, notice.checkpoint, notice.reason)
    return True
