import uuid

from django.db import models
from django.db.models import Q
from django.utils.timezone import now

from reviewhub.accounts.models import Team, User
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.core.encryption.fields import EncryptedText
from reviewhub.notifications.models.choices import Channel
from reviewhub.notifications.models.endpoints import Endpoint
from reviewhub.notifications.models.push import Device
from reviewhub.notifications.models.slack import SlackMessage


def new_message_id() -> str:
    return f"msg_{uuid.uuid4().hex}"


class Delivery(models.Model):
    """One message to one place: an endpoint, a device, or a person's email or Slack account."""

    class Status(models.TextChoices):
        PENDING = "pending"
        SENT = "sent"
        FAILED = "failed"
        DROPPED = "dropped"

    message_id = models.CharField(max_length=128, default=new_message_id)
    event = models.CharField(max_length=64)
    channel = models.CharField(
        max_length=16,
        choices=[each for each in Channel.choices if each[0] != Channel.TAB],
        default=Channel.EMAIL,
    )
    destination = models.CharField(
        max_length=64, default="email", help_text="Those that share one are sent in turn."
    )
    endpoint = models.ForeignKey(Endpoint, models.CASCADE, null=True, related_name="deliveries")
    # The record outlasts the device, because it says why the device was removed.
    device = models.ForeignKey(Device, models.SET_NULL, null=True, related_name="deliveries")
    updates = models.ForeignKey(SlackMessage, models.CASCADE, null=True, related_name="+")
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="+")
    request = models.ForeignKey(ApprovalRequest, models.CASCADE, null=True, related_name="+")
    subject = EncryptedText(blank=True)
    body = EncryptedText()

    status = models.CharField(max_length=8, choices=Status, default=Status.PENDING)
    attempts = models.PositiveSmallIntegerField(default=0)
    due_at = models.DateTimeField("next attempt", null=True, default=now)
    problem = EncryptedText(blank=True)
    created_at = models.DateTimeField("created", default=now)
    sent_at = models.DateTimeField("sent", null=True)

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = (
            models.Index(fields=["due_at"], name="delivery_due", condition=Q(status="pending")),
        )

    def __str__(self) -> str:
        return f"{self.event} by {self.place}"

    @property
    def about(self) -> str:
        headline = self.subject.removeprefix("[ReviewHub] ") or self.event
        return f"Update of: {headline}" if self.updates_id else headline

    @property
    def place(self) -> str:
        if self.device:
            return f"Push to {self.device}"
        if self.updates and not self.user_id:
            return f"Slack channel {self.updates.conversation}"
        return str(self.endpoint or self.get_channel_display())


class Cursor(models.Model):
    """One row: the audit events up to `seq` have had their deliveries queued."""

    seq = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"Queued up to event {self.seq}"
