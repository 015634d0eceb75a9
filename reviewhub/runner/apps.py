from typing import Any

from django.apps import AppConfig
from django.db import connection

from reviewhub.approvals.signals import denied_with_stop


class RunnerConfig(AppConfig):
    name = "reviewhub.runner"

    def ready(self) -> None:
        denied_with_stop.connect(_stop)
        if connection.vendor == "postgresql":  # Procrastinate's app is left out on SQLite
            from reviewhub.runner import jobs
            from reviewhub.threads.waking import woken

            woken.connect(jobs.defer)


def _stop(user: Any, request: Any, **_: Any) -> None:
    from reviewhub.runner.actions.ending import stop_after_denial

    stop_after_denial(user, request)
