from django.apps import AppConfig
from django.db import connection


class RunnerConfig(AppConfig):
    name = "reviewhub.runner"

    def ready(self) -> None:
        if connection.vendor == "postgresql":  # Procrastinate's app is left out on SQLite
            from reviewhub.runner import jobs
            from reviewhub.threads.waking import woken

            woken.connect(jobs.defer)
