from django.db import models
from django.db.models import Q
from django.utils.timezone import now

from reviewhub.accounts.models import User
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.core.encryption.fields import EncryptedText


class SlackAccount(models.Model):
    """A person's identity in Slack. A member's id means nothing without its workspace."""

    user = models.OneToOneField(User, models.CASCADE, related_name="+")
    workspace = models.CharField(max_length=32)
    member = models.CharField("member ID", max_length=32)
    name = models.CharField("name in Slack", max_length=100, blank=True)
    created_at = models.DateTimeField("linked", default=now)

    class Meta:
        verbose_name = "Slack account"
        constraints = (
            models.UniqueConstraint(fields=("workspace", "member"), name="slack_member_once"),
        )

    def __str__(self) -> str:
        return f"{self.name or self.member} in Slack"


class SlackCode(models.Model):
    """What a signed-in person types in Slack, to show that both accounts are theirs."""

    user = models.OneToOneField(User, models.CASCADE, related_name="+")
    code = models.CharField(max_length=32, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Linking code for {self.user}"


class SlackMessage(models.Model):
    """A message that the app posted about a request, and how much of the outcome it shows."""

    request = models.ForeignKey(ApprovalRequest, models.CASCADE, related_name="+")
    recipient = models.ForeignKey(
        User, models.CASCADE, null=True, related_name="+", help_text="Of a direct message."
    )
    conversation = models.CharField(max_length=32)
    ts = models.CharField(max_length=32, help_text="Slack's id for it in that conversation.")
    headline = EncryptedText(blank=True)
    shows_votes = models.PositiveIntegerField(default=0)
    shows_outcome = models.BooleanField(default=False)
    updating = models.BooleanField(default=False, help_text="An update is in the outbox.")

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=("conversation", "ts"), name="slack_message_once"),
        )
        indexes = (
            models.Index(
                fields=["request"],
                name="slack_message_open",
                condition=Q(shows_outcome=False, updating=False),
            ),
        )

    def __str__(self) -> str:
        return f"Message {self.ts} in {self.conversation}"


class SlackReceipt(models.Model):
    """A payload from Slack that some process has taken, so that no process takes it again."""

    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=now)

    def __str__(self) -> str:
        return self.digest


class SlackPause(models.Model):
    """Until when every runner holds back from one of Slack's methods, or from one conversation."""

    key = models.CharField(max_length=64, unique=True)
    until = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.key} until {self.until}"
