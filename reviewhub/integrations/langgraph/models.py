"""LangGraph's own checkpoints and memory, as its serializer writes them. Pages read neither."""

from django.db import models
from django.utils import timezone

from reviewhub.accounts.models import Team
from reviewhub.core.encryption.fields import EncryptedBytes, EncryptedChars, EncryptedText
from reviewhub.threads.fields import EncryptedJSON, JSONText
from reviewhub.threads.models import Thread


class Saved(models.Model):
    owner = models.ForeignKey(
        Thread, models.CASCADE, null=True, related_name="+", help_text="If the hub ran the graph."
    )
    thread_id = models.TextField()
    namespace = models.TextField(blank=True)
    encoding = models.CharField(max_length=32)
    data = EncryptedBytes()

    class Meta:
        abstract = True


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


class SavedPiece(models.Model):
    """A message, or another item of a list, that the thread's values and writes refer to."""

    owner = models.ForeignKey(
        Thread, models.CASCADE, null=True, related_name="+", help_text="If the hub ran the graph."
    )
    thread_id = models.TextField()
    number = models.IntegerField()
    digest = EncryptedChars(max_length=32)
    data = EncryptedBytes()

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["thread_id", "number"], name="langgraph_piece"),
        )

    def __str__(self) -> str:
        return f"piece {self.number}"


class StoreItem(models.Model):
    """What a team's graphs keep in LangGraph's store. It outlasts their threads."""

    team = models.ForeignKey(Team, models.CASCADE, db_index=False, related_name="+")
    place = EncryptedChars(
        max_length=32, help_text="Digest of the namespace and the key.", repeatable=True
    )
    namespace = EncryptedText(
        help_text="Each label as JSON, with a comma after it.", repeatable=True
    )
    key = EncryptedJSON()
    encoding = models.CharField(max_length=32)
    data = EncryptedBytes()
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)
    written_by = models.ForeignKey(
        Thread,
        models.SET_NULL,
        null=True,
        related_name="+",
        help_text="The last thread to write it.",
    )

    class Meta:
        constraints = (models.UniqueConstraint(fields=["team", "place"], name="langgraph_item"),)

    def __str__(self) -> str:
        return f"{self.namespace} {self.key}"


class ResumeValues(models.Model):
    """Gives the card of a bare `interrupt(...)` the buttons Allow and Deny."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="+")
    agent = models.CharField(max_length=128)
    node = models.CharField(max_length=128, blank=True, help_text="Empty for all of its nodes.")
    allow = JSONText(null=True, editable=False)
    deny = JSONText(null=True, editable=False)

    class Meta:
        verbose_name = verbose_name_plural = "resume values"
        constraints = (
            models.UniqueConstraint(fields=["team", "agent", "node"], name="langgraph_resume"),
        )

    def __str__(self) -> str:
        return f"{self.agent}, in {self.node or 'any node'}"
