from typing import Any

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from reviewhub.accounts.models import Team


class Halt(models.Model):
    """Holds every call with effects. Lifting it deletes the row; the trail keeps the record."""

    team = models.ForeignKey(
        Team, models.CASCADE, null=True, blank=True, help_text="Empty for every team."
    )
    agent = models.CharField(max_length=128, blank=True, help_text="Empty for every agent.")
    reason = models.CharField(max_length=500, blank=True)
    set_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("id",)
        constraints = (
            models.UniqueConstraint(fields=["team", "agent"], name="one_halt_in_a_team"),
            models.UniqueConstraint(fields=["agent"], condition=Q(team=None), name="one_hub_halt"),
        )

    def __str__(self) -> str:
        return f"{self.agent or 'every agent'} in {self.team.slug if self.team else 'every team'}"

    @property
    def about(self) -> dict[str, Any]:
        """The columns that tie an audit event to this halt."""
        team = self.team.slug if self.team else ""
        return {"team": team, "subject": f"halt:{self.pk}", "agent": self.agent}
