from django.db import models


class StoredKey(models.Model):
    """The hub's data key. There is none without encryption, and two while one replaces another."""

    key_id = models.CharField(max_length=16, unique=True)
    wrapped = models.TextField(help_text="Only REVIEWHUB_ENCRYPTION_KEY opens it.")
    converted = models.BooleanField(default=False, help_text="All that is stored is under it.")

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return self.key_id
