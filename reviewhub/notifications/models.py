import uuid
from ipaddress import ip_network
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.utils.timezone import now

from reviewhub.accounts.models import Team, User
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.runtime.basics.audit_actions import Action


class Occasion(models.TextChoices):
    """The audit events that people can be told of."""

    RAISED = Action.REQUEST_RAISED.value, "A request arrives"
    REMINDED = Action.REQUEST_REMINDED.value, "A deadline draws near"
    ESCALATED = Action.REQUEST_ESCALATED.value, "A request is escalated to leads"
    HANDED_OVER = Action.REQUEST_HANDED_OVER.value, "A request is handed over"


def usual_occasions() -> list[str]:
    """All but each new request, which in a busy team would be hundreds of mails a day."""
    return [value for value in Occasion.values if value != Occasion.RAISED]


class Preference(models.Model):
    """What one person is emailed about. Someone with no row gets the usual."""

    user = models.OneToOneField(User, models.CASCADE, related_name="+")
    occasions = models.JSONField("emailed when", default=usual_occasions, blank=True)

    class Meta:
        verbose_name = "email choice"

    def __str__(self) -> str:
        return f"Email to {self.user}"


class Endpoint(models.Model):
    """An address that is posted to, for one account or for a whole team."""

    class Kind(models.TextChoices):
        SLACK = "slack", "Slack incoming webhook"
        WEBHOOK = "webhook", "Signed webhook"

    user = models.ForeignKey(User, models.CASCADE, null=True, blank=True, related_name="endpoints")
    team = models.ForeignKey(Team, models.CASCADE, null=True, blank=True, related_name="endpoints")
    kind = models.CharField(max_length=8, choices=Kind, default=Kind.SLACK)
    name = models.CharField(max_length=100, blank=True, help_text="Optional, such as the channel.")
    url = models.CharField("URL", max_length=2048)
    secret = models.CharField(max_length=128, blank=True, editable=False)
    occasions = models.JSONField("told when", default=list, blank=True)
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
        return f"{self.name or self.get_kind_display()} at {self.host}"

    @property
    def host(self) -> str:
        """All that is ever shown of the URL, whose path is often a credential."""
        return urlsplit(self.url).netloc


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


def new_message_id() -> str:
    return f"msg_{uuid.uuid4().hex}"


class Delivery(models.Model):
    """One message to one place: an endpoint, or with none the user's email address."""

    class Status(models.TextChoices):
        PENDING = "pending"
        SENT = "sent"
        FAILED = "failed"
        DROPPED = "dropped"

    message_id = models.CharField(max_length=128, default=new_message_id)
    event = models.CharField(max_length=64)
    endpoint = models.ForeignKey(Endpoint, models.CASCADE, null=True, related_name="deliveries")
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="+")
    request = models.ForeignKey(ApprovalRequest, models.CASCADE, null=True, related_name="+")
    subject = models.TextField(blank=True)
    body = models.TextField()

    status = models.CharField(max_length=8, choices=Status, default=Status.PENDING)
    attempts = models.PositiveSmallIntegerField(default=0)
    due_at = models.DateTimeField("next attempt", null=True, default=now)
    problem = models.TextField(blank=True)
    created_at = models.DateTimeField("created", default=now)
    sent_at = models.DateTimeField("sent", null=True)

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = (
            models.Index(fields=["due_at"], name="delivery_due", condition=Q(status="pending")),
        )

    def __str__(self) -> str:
        return f"{self.event} by {self.endpoint or 'email'}"


class Cursor(models.Model):
    """One row: the audit events up to `seq` have had their deliveries queued."""

    seq = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"Queued up to event {self.seq}"
