from django.db import models
from django.db.models import Q

from reviewhub.threads.models import Thread


class ToolboxCall(models.Model):
    """Ties a client's requests to the thread that makes their call, so that it runs once."""

    thread = models.OneToOneField(Thread, models.CASCADE, related_name="toolbox_call")
    fingerprint = models.CharField(
        max_length=64, help_text="Digest of the program, toolbox, tool and arguments."
    )
    request_key = models.CharField(
        max_length=64, blank=True, db_index=True, help_text="Digest of its newest request's id."
    )
    owed = models.BooleanField(default=True, help_text="No client has been given its result.")
    waiters = models.IntegerField(default=1, help_text="The requests that are waiting for it.")
    wanted_until = models.DateTimeField(
        null=True, help_text="It is withdrawn then, unless a client still waits or it has begun."
    )

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=["fingerprint"], condition=Q(owed=True), name="toolbox_call_owed"
            ),
        )
        indexes = (
            models.Index(
                fields=["wanted_until"],
                condition=Q(wanted_until__isnull=False),
                name="toolbox_call_wanted",
            ),
        )

    def __str__(self) -> str:
        return self.thread.public_id
