from ipaddress import ip_network
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.db.models import Q
from django.utils.timezone import now

from reviewhub.accounts.models import Team, User
from reviewhub.core.encryption.fields import EncryptedChars
from reviewhub.notifications.models.choices import Channel, Choice


class Endpoint(Choice):
    """An address that is posted to, for one account or for a whole team."""

    class Kind(models.TextChoices):
        SLACK_APP = Channel.SLACK_APP.value, "Slack channel, with buttons"
        SLACK = Channel.SLACK.value, "Slack incoming webhook"
        WEBHOOK = Channel.WEBHOOK.value, "Signed webhook"

    user = models.ForeignKey(User, models.CASCADE, null=True, blank=True, related_name="endpoints")
    team = models.ForeignKey(Team, models.CASCADE, null=True, blank=True, related_name="endpoints")
    kind = models.CharField(max_length=16, choices=Kind, default=Kind.SLACK)
    name = models.CharField(max_length=100, blank=True, help_text="Optional, such as the channel.")
    url = EncryptedChars("URL", max_length=2048, blank=True)
    slack_channel = models.CharField(
        "Slack channel ID",
        max_length=32,
        blank=True,
        validators=[
            RegexValidator(r"\A[CG][A-Z0-9]{6,}\Z", "Give the ID, like C0123456789, not the name.")
        ],
        help_text="For a Slack channel with buttons, in place of a URL. Slack shows the ID at the "
        "foot of the channel's details. Invite the app to the channel.",
    )
    secret = EncryptedChars(max_length=128, blank=True, editable=False)
    is_active = models.BooleanField("active", default=True)
    created_at = models.DateTimeField("created", default=now, editable=False)

    class Meta:
        ordering = ("id",)
        constraints = (
            models.CheckConstraint(
                condition=Q(user=None, team__isnull=False) | Q(team=None, user__isnull=False),
                name="endpoint_has_one_owner",
                violation_error_message="An endpoint belongs to a team or to one account.",
            ),
        )

    def __str__(self) -> str:
        return f"{self.name or Channel(self.kind).label} at {self.host}"

    @property
    def host(self) -> str:
        """All that is ever shown of the URL, whose path is often a credential."""
        return self.slack_channel or urlsplit(self.url).netloc


def validate_network(value: str) -> None:
    try:
        ip_network(value)
    except ValueError as error:
        raise ValidationError(f"{error}. Give one address, or a range like 10.1.0.0/16.") from None


class AllowedNetwork(models.Model):
    """Private addresses that endpoints may nonetheless be on."""

    network = models.CharField(
        max_length=64,
        unique=True,
        validators=[validate_network],
        help_text="An address, or a range like 10.1.0.0/16. Any account can then have the hub "
        "post to any port there, so keep it narrow.",
    )

    def __str__(self) -> str:
        return self.network
