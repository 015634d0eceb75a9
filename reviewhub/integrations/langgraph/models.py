"""LangGraph's own checkpoints, as its serializer writes them. Pages read the hub's copies."""

from django.db import models

from reviewhub.threads.fields import JSONText
from reviewhub.threads.models import Thread


class Saved(models.Model):
    owner = models.ForeignKey(
        Thread, models.CASCADE, null=True, related_name="+", help_text="If the hub ran the graph."
    )
    thread_id = models.TextField()
    namespace = models.TextField(blank=True)
    encoding = models.CharField(max_length=32)
    data = models.BinaryField()

    class Meta:
        abstract = True

    @property
    def typed(self) -> tuple[str, bytes]:
        return self.encoding, bytes(self.data)


class SavedCheckpoint(Saved):
    """All of a checkpoint but its channels' values. Newest means last stored: clocks can differ."""

    checkpoint_id = models.TextField()
    parent_id = models.TextField(blank=True)
    run_id = models.TextField(blank=True)
    versions = JSONText(default=dict, help_text="The version of each channel's value.")

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=["thread_id", "namespace", "checkpoint_id"], name="langgraph_checkpoint"
            ),
        )

    def __str__(self) -> str:
        return self.checkpoint_id


class SavedValue(Saved):
    """One version of a channel, shared by every checkpoint until the channel changes."""

    channel = models.TextField()
    version = models.TextField()

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=["thread_id", "namespace", "version", "channel"], name="langgraph_value"
            ),
        )

    def __str__(self) -> str:
        return f"{self.channel} at {self.version}"


class SavedWrite(Saved):
    """What a task wrote after a checkpoint."""

    checkpoint_id = models.TextField()
    task_id = models.TextField()
    task_path = models.TextField(blank=True)
    position = models.IntegerField()
    channel = models.TextField()

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=["thread_id", "namespace", "checkpoint_id", "task_id", "position"],
                name="langgraph_write",
            ),
        )

    def __str__(self) -> str:
        return f"{self.channel} by {self.task_id}"
