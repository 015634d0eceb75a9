from django.db import models
from django.db.models import Q
from django.utils import timezone

from reviewhub.core.encryption.fields import EncryptedChars
from reviewhub.threads.models import Thread


class ToolboxCall(models.Model):
    """Ties a client's requests to the thread that makes their call, so that it runs once."""

    thread = models.OneToOneField(Thread, models.CASCADE, related_name="toolbox_call")
    fingerprint = EncryptedChars(
        max_length=64,
        help_text="Digest of the program, toolbox, tool and arguments.",
        repeatable=True,
    )
    owed = models.BooleanField(default=True, help_text="No client has been given its result.")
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


class State(models.TextChoices):
    WAITING = "waiting"
    AWAY = "away", "Told to send the call again"
    LEFT = "left", "Cancelled, or hung up"
    CLOSED = "closed", "Its session is owed nothing more"


class ToolboxRequest(models.Model):
    """One sending of a call. Several may wait for the same."""

    call = models.ForeignKey(ToolboxCall, models.CASCADE, related_name="requests")
    session = models.CharField(max_length=64)
    key = models.CharField(
        max_length=32, blank=True, db_index=True, help_text="Digest of its id, if that is unique."
    )
    state = models.CharField(max_length=8, choices=State, default=State.WAITING)

    class Meta:
        indexes = (
            models.Index(
                fields=["session"], condition=~Q(state="closed"), name="toolbox_request_open"
            ),
        )

    def __str__(self) -> str:
        return f"{self.pk} ({self.state})"


class Cancellation(models.Model):
    """A client's cancel is a request of its own, and can overtake the one that it is about."""

    key = models.CharField(max_length=32, db_index=True)
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.key
