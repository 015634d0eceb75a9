import uuid

from django.db import models
from django.utils import timezone

from reviewhub.accounts.models import Team, User
from reviewhub.core.encryption.fields import EncryptedChars, EncryptedText
from reviewhub.notifications.models import Endpoint


class Instance(models.Model):
    """A program that a provisioner made. It stays, deleted, for as long as its account."""

    public_id = models.UUIDField("id", default=uuid.uuid4, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    team = models.ForeignKey(Team, models.PROTECT, related_name="+")
    program = models.OneToOneField(User, models.PROTECT, related_name="+")
    name = models.CharField(max_length=200)
    endpoint = models.ForeignKey(Endpoint, models.SET_NULL, null=True, related_name="+")
    registration_id = models.CharField(max_length=36, blank=True)
    deleted_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name


class Receipt(models.Model):
    """One idempotency key of a provisioner: the attempt under way, or the answer to repeat."""

    provisioner = models.ForeignKey(User, models.CASCADE, db_index=False, related_name="+")
    key = EncryptedChars(max_length=32, help_text="A digest.", repeatable=True)
    fingerprint = EncryptedChars(max_length=32)
    instance_id = models.UUIDField()
    host = EncryptedText(blank=True, help_text="Of the receiver to verify.", repeatable=True)
    tries = models.PositiveIntegerField(default=0, help_text="With under a minute between them.")
    tried_at = models.DateTimeField(default=timezone.now, db_index=True)
    busy_until = models.DateTimeField(null=True)
    answer = models.TextField(blank=True, help_text="Encrypted, since it may hold a token.")

    class Meta:
        constraints = (models.UniqueConstraint(fields=["provisioner", "key"], name="receipt_key"),)

    def __str__(self) -> str:
        return f"Receipt for {self.instance_id}"
