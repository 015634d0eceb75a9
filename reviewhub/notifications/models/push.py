from urllib.parse import urlsplit

from django.db import models
from django.utils.timezone import now

from reviewhub.accounts.models import User
from reviewhub.core.encryption.fields import EncryptedChars, EncryptedText


class Device(models.Model):
    """One browser's Web Push subscription, for the person who is signed in there."""

    user = models.ForeignKey(User, models.CASCADE, related_name="devices")
    name = models.CharField(max_length=100)
    browser = models.CharField(
        max_length=64, unique=True, editable=False, help_text="The value of the browser's cookie."
    )
    url = EncryptedChars("URL", max_length=2048, unique=True, editable=False, repeatable=True)
    public_key = EncryptedChars(max_length=100, editable=False)
    auth_secret = EncryptedChars(max_length=32, editable=False)
    created_at = models.DateTimeField("created", default=now, editable=False)

    class Meta:
        verbose_name = "push device"
        ordering = ("id",)

    def __str__(self) -> str:
        return self.name

    @property
    def host(self) -> str:
        """The push service. The rest of the URL is a credential."""
        return urlsplit(self.url).netloc


class PushKey(models.Model):
    """One row: the hub's VAPID key. In the database, every process and every backup has it."""

    pem = EncryptedText()

    def __str__(self) -> str:
        return "The key that signs pushes"
