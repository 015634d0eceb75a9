from django.db import models


class ModelErrorCount(models.Model):
    """Kept in the database, so that one scrape of any web process covers every runner."""

    kind = models.CharField(max_length=16, primary_key=True)
    count = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.kind}: {self.count}"
