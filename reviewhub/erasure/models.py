from reviewhub.audit.models import AuditEvent


class Erasure(AuditEvent):
    """An erasure is stored as its receipt in the trail. This gives it a page in the admin site."""

    class Meta:
        proxy = True
        verbose_name_plural = "erase"
        default_permissions = ()
