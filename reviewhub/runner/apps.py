from django.apps import AppConfig
from django.db import connection


class RunnerConfig(AppConfig):
    name = "reviewhub.runner"

    def ready(self) -> None:
        from reviewhub.runner import jobs
        from reviewhub.threads.waking import woken

        if connection.vendor == "postgresql":
            woken.connect(jobs.defer)
