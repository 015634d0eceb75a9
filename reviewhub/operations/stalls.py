"""The ways in which a hub can be stuck while its web processes still answer.

The metrics, `doctor`, the admins' banner and their mail all say what is found here.
"""

from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from django.db.models import Min
from django.utils import timezone

from reviewhub.notifications.models import Delivery
from reviewhub.runner.models import Runner
from reviewhub.threads.models import ACTIVE, Status, Thread

QUEUE_SECONDS = 60
NOTIFICATION_SECONDS = 300


class Reason(StrEnum):
    NO_RUNNER = "no_runner"
    WORKERS_BUSY = "workers_busy"
    THREADS_NOT_TAKEN = "threads_not_taken"
    HUNG_BODIES = "hung_bodies"
    AGENT_FILES = "agent_files"
    NOTIFICATIONS = "notifications"


class Stall(NamedTuple):
    reason: Reason
    headline: str
    advice: str

    def __str__(self) -> str:
        return f"{self.headline}. {self.advice}"


def find() -> list[Stall]:
    runners = list(Runner.objects.live())
    if not runners:  # which explains all the rest
        advice = (
            "No thread will move, and no notification will be sent. Start a runner. If the process "
            "of the last one is still there, it is frozen, so kill it first."
        )
        return [Stall(Reason.NO_RUNNER, "No runner is running", advice)]
    found = [_queue(runners), _hung_bodies(runners), _agent_files(runners), _notifications()]
    return [stall for stall in found if stall]


def _queue(runners: list[Runner]) -> Stall | None:
    if (lag := queue_lag()) < QUEUE_SECONDS:
        return None
    waited = f"A thread has been ready for {_minutes(lag)}."
    working = [runner for runner in runners if not runner.draining]
    if working and all(runner.busy >= runner.workers for runner in working):
        advice = f"{waited} Cancel any running threads that hang, or add workers."
        return Stall(Reason.WORKERS_BUSY, "Every worker is busy", advice)
    advice = f"{waited} The runners are behind, stopping or stuck. Look at their logs."
    return Stall(Reason.THREADS_NOT_TAKEN, "Threads are waiting for a runner", advice)


def _hung_bodies(runners: list[Runner]) -> Stall | None:
    advice = [
        f"The runner {runner} has {runner.hung}, and has stopped taking threads of "
        f"{' and '.join(runner.hung_limit_stops)}. Restart it to end them."
        for runner in runners
        if runner.hung_limit_stops
    ]
    headline = "Too many tools, nodes or hooks hang"
    return Stall(Reason.HUNG_BODIES, headline, " ".join(advice)) if advice else None


def _agent_files(runners: list[Runner]) -> Stall | None:
    if not (errors := sorted({error for runner in runners for error in runner.errors})):
        return None
    # Only the place is given. An error's own text can hold anything, and this is sent by mail.
    places = "; ".join(error.partition(": ")[0] for error in errors[:3])
    advice = (
        f"Its agents cannot run until it is mended: {places}{'; and more' * (len(errors) > 3)}."
    )
    return Stall(Reason.AGENT_FILES, "An agent file does not load", advice)


def _notifications() -> Stall | None:
    if (lag := notification_lag()) < NOTIFICATION_SECONDS:
        return None
    advice = f"One has been due for {_minutes(lag)}. Look for a slow endpoint or mail server."
    return Stall(Reason.NOTIFICATIONS, "Notifications are backing up", advice)


def queue_lag() -> float:
    """Seconds for which the most overdue thread has been ready for a runner."""
    ready = Thread.objects.filter(status=Status.QUEUED, wake_at=None)
    timers = Thread.objects.filter(status__in=ACTIVE, wake_at__lte=timezone.now())
    return max(
        age(ready.aggregate(at=Min("updated_at"))["at"]),
        age(timers.aggregate(at=Min("wake_at"))["at"]),
    )


def notification_lag() -> float:
    """Seconds for which the most overdue notification has been due. A retry is due only later."""
    pending = Delivery.objects.filter(status=Delivery.Status.PENDING)
    return age(pending.aggregate(at=Min("due_at"))["at"])


def age(moment: datetime | None) -> float:
    return max(0.0, (timezone.now() - moment).total_seconds()) if moment else 0.0


def _minutes(seconds: float) -> str:
    return "over a minute" if seconds < 120 else f"{seconds // 60:,.0f} minutes"
