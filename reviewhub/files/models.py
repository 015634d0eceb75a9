from django.db import models

from reviewhub.core.encryption.fields import EncryptedBytes


class File(models.Model):
    """Stored once, however many threads hold it."""

    digest = models.CharField(max_length=64, primary_key=True, help_text="SHA-256 of the bytes.")
    size = models.IntegerField()
    data = EncryptedBytes()

    def __str__(self) -> str:
        return self.digest


class Holding(models.Model):
    """A thread was given a file's bytes. Only this lets it, and its forks, read them."""

    thread = models.ForeignKey(
        "threads.Thread", models.CASCADE, db_index=False, related_name="holdings"
    )
    file = models.ForeignKey(File, models.DO_NOTHING, related_name="holdings")
    # Not on the file: the same bytes can pass as both a PDF and plain text.
    media_type = models.CharField(max_length=32)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["thread", "file", "media_type"], name="holding_once"),
        )

    def __str__(self) -> str:
        return f"{self.file_id} ({self.media_type})"
