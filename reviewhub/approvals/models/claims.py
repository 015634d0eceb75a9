"""What reviewers leave on a request for each other."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from reviewhub.approvals.models.requests import ApprovalRequest
from reviewhub.core.encryption.fields import EncryptedText


class Claim(models.Model):
    """Who is dealing with a request. It tells the others, and stops none of them deciding."""

    request = models.OneToOneField(ApprovalRequest, models.CASCADE, related_name="claim")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Claimed by {self.user}"


class Comment(models.Model):
    """For people only: the agent never sees it."""

    request = models.ForeignKey(ApprovalRequest, models.CASCADE, related_name="comments")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    text = EncryptedText(help_text="Masked.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return f"Comment by {self.user}"
