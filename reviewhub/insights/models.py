"""Sums of the trail, so that a page never reads the events themselves."""

from django.db import models

from reviewhub.threads.models import Thread


class Rollup(models.Model):
    """One team's counts for an hour, or for a day in UTC. See `tally.Counts`.

    Days are quick to sum, and hours adjust them to the reader's time zone.
    """

    team = models.TextField()
    hours = models.SmallIntegerField()
    start = models.DateTimeField()
    series = models.JSONField(default=dict)
    breakdown = models.JSONField(default=dict)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["team", "hours", "start"], name="rollup_period"),
        )

    def __str__(self) -> str:
        return f"{self.team}, {self.hours}h from {self.start:%Y-%m-%d %H:%M} UTC"


class Position(models.Model):
    """One row: the last event that the rollups include."""

    seq = models.BigIntegerField(default=0)
    last_votes = models.JSONField(default=dict, help_text="When each reviewer last decided.")

    def __str__(self) -> str:
        return f"Counted up to #{self.seq}"


class CountedTokens(models.Model):
    """How much of a thread's running token totals the rollups include."""

    thread = models.OneToOneField(
        Thread, models.CASCADE, primary_key=True, db_constraint=False, related_name="+"
    )
    tokens = models.JSONField(default=dict)

    class Meta:
        verbose_name_plural = "counted tokens"

    def __str__(self) -> str:
        return f"Tokens of thread {self.pk}"
