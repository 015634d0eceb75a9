from datetime import timedelta

from django.db import models
from django.db.models.functions import Now

from reviewhub.threads.fields import JSONText

# A runner that has been silent for this long is taken for dead.
SILENCE = timedelta(seconds=6)


class RunnerQuerySet(models.QuerySet["Runner"]):
    def live(self) -> "RunnerQuerySet":
        """By the database's clock, the only one that all machines share."""
        return self.filter(seen_at__gt=Now() - SILENCE)


class Runner(models.Model):
    """A `manage.py runner` process. One that stops cleanly removes its row."""

    name = models.CharField(max_length=128, primary_key=True, help_text="Host, process and start.")
    started_at = models.DateTimeField("started")
    seen_at = models.DateTimeField("last heard from")
    workers = models.IntegerField(help_text="How many threads it may run at once.")
    busy = models.IntegerField(default=0, help_text="How many of those workers have a thread.")
    draining = models.BooleanField(default=False)
    agents = JSONText(default=dict, help_text="The version of each agent that it offers.")
    agent_keys = JSONText(default=list, help_text="All that it can run, toolboxes included.")
    errors = JSONText(default=list, help_text="Why files in its agents folder did not load.")
    hung = models.IntegerField(default=0, help_text="Bodies that run on, with nothing waiting.")
    newest_hung = JSONText(default=list, help_text="What the newest of those are.")
    hung_limit_stops = JSONText(
        default=list, help_text="What it takes no threads of, until some of those bodies end."
    )

    objects = RunnerQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name
