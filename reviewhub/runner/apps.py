from typing import Any

from django.apps import AppConfig
from django.db import connection

from reviewhub.approvals.signals import denied_with_stop
from reviewhub.runner import wake_pipe


class RunnerConfig(AppConfig):
    name = "reviewhub.runner"

    def ready(self) -> None:
        from reviewhub.threads.waking import woken

        denied_with_stop.connect(_stop)
        if connection.vendor == "postgresql":  # Procrastinate's app is left out on SQLite
            from reviewhub.runner import jobs

            woken.connect(jobs.defer)
        else:
            woken.connect(wake_pipe.tell_runner)


def _stop(user: Any, request: Any, **_: Any) -> None:
    from reviewhub.runner.actions.ending import stop_after_denial

    stop_after_denial(user, request)
