from urllib.parse import urlsplit

from django.core.validators import MinValueValidator, RegexValidator
from django.db import models
from django.utils.timezone import now

from reviewhub.accounts.models import Team
from reviewhub.core.encryption.fields import EncryptedChars


class Stream(models.Model):
    """An address that gets the trail in order. It keeps a place in the trail, and no queue."""

    class Sends(models.TextChoices):
        EVENTS = "events", "Every event, for a SIEM"
        HEADS = "heads", "The signed head, as an anchor"

    name = models.CharField(max_length=100)
    team = models.ForeignKey(
        Team,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="+",
        help_text="A superuser may leave it empty, for every team's events and the hub's own.",
    )
    sends = models.CharField(max_length=8, choices=Sends, default=Sends.EVENTS)
    url = EncryptedChars("URL", max_length=2048)
    authorization = EncryptedChars(
        max_length=4096,
        blank=True,
        validators=[RegexValidator(r"\A[ -~]*\Z", "It must be one line of plain ASCII.")],
    )
    secret = EncryptedChars(max_length=128, editable=False)
    is_active = models.BooleanField("active", default=True)
    position = models.BigIntegerField("sent up to", default=0, validators=[MinValueValidator(0)])
    failures = models.PositiveIntegerField(default=0, editable=False)
    due_at = models.DateTimeField("next attempt", default=now, editable=False)
    problem = EncryptedChars(max_length=400, blank=True, editable=False)

    class Meta:
        verbose_name = "audit stream"
        ordering = ("id",)

    def __str__(self) -> str:
        return self.name

    @property
    def host(self) -> str:
        """All that is ever shown of the URL, whose path is often a credential."""
        return urlsplit(self.url).netloc
