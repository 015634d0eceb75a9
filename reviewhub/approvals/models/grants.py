import uuid
from typing import Any, Self

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from reviewhub.accounts.models import Team
from reviewhub.approvals.models.requests import ApprovalRequest
from reviewhub.core.encryption.fields import EncryptedChars, EncryptedText
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.gate import grants
from reviewhub.runtime.gate.scopes import declared_label
from reviewhub.threads.fields import EncryptedJSON
from reviewhub.threads.models import Thread


class GrantQuerySet(models.QuerySet["Grant"]):
    def active(self) -> Self:
        return self.filter(revoked_at=None, expires_at__gt=timezone.now())


class Grant(models.Model):
    """What Allow for session leaves behind."""

    public_id = models.UUIDField("id", default=uuid.uuid4, unique=True)
    team = models.ForeignKey(Team, models.PROTECT)
    session = models.CharField(max_length=400)
    thread = models.ForeignKey(Thread, models.CASCADE, null=True, related_name="grants")
    request = models.ForeignKey(ApprovalRequest, models.CASCADE, related_name="+")
    agent = models.CharField(max_length=128)
    tool = models.CharField(max_length=256)
    scope = EncryptedChars(max_length=32, help_text="Digest of the tool and the scope's values.")
    scope_values = EncryptedJSON(
        default=dict, help_text="Masked. Empty if any arguments are covered."
    )
    # Version 0.1 left these empty. See `runtime.gate.scopes.Scope`.
    label = EncryptedText(blank=True, help_text="What it covers, in words.")
    keys = EncryptedJSON(default=list, editable=False)
    effects = EncryptedJSON(
        null=True, help_text="Kinds and targets. Null for any that is not risky."
    )
    granted_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True, blank=True)

    objects = GrantQuerySet.as_manager()

    class Meta:
        indexes = (
            models.Index(
                fields=["session", "scope"], name="grant_session", condition=Q(revoked_at=None)
            ),
        )

    def __str__(self) -> str:
        return f"{self.tool} in {self.session}"

    @property
    def active(self) -> bool:
        return self.revoked_at is None and self.expires_at > timezone.now()

    @property
    def actor(self) -> Actor:
        return Actor("grant", str(self.public_id), f"{self.granted_by.username}'s session grant")

    @property
    def covers(self) -> str:
        return self.label or declared_label(self.tool, list(self.scope_values))

    def as_record(self) -> grants.Grant:
        """As the gate needs to know it."""
        return grants.Grant.stored(self.actor, self.keys or [self.scope], self.effects)

    @property
    def about(self) -> dict[str, Any]:
        """The columns that tie an audit event to this grant, and to the call it was given on."""
        return {**self.request.about, "subject": f"grant:{self.public_id}"}
