from django.conf import settings
from django.db import models
from django.utils import timezone

from reviewhub.approvals.models.requests import ApprovalRequest
from reviewhub.threads.fields import EncryptedJSON, JSONText


class EditPreview(models.Model):
    """An edit that a reviewer has asked to see before allowing it. It decides nothing."""

    request = models.ForeignKey(
        ApprovalRequest, models.CASCADE, db_index=False, related_name="edit_previews"
    )
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    arguments = EncryptedJSON(
        editable=False, help_text="Not masked: the tool's preview needs them."
    )
    changed_secrets = JSONText(default=list, help_text="Arguments whose change a mask hides.")
    found = EncryptedJSON(
        null=True, help_text="An `EditedCall`, masked. Null until it is worked out."
    )

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["request", "user"], name="one_edit_preview_each"),
        )

    def __str__(self) -> str:
        return f"An edit by {self.user}"
