from dataclasses import fields
from typing import Any

from django.db import models
from django.db.models import Q
from django.utils import timezone

from reviewhub.accounts.models import Team
from reviewhub.runtime.gate.cards import PRIORITIES, RISKS
from reviewhub.runtime.gate.rules.spec import EFFECTS, Spec
from reviewhub.threads.fields import JSONText

# Every field of a Spec but its team, in order.
SPEC_COLUMNS = tuple(each.name for each in fields(Spec) if each.name != "team")


class Rule(models.Model):
    """An admin's allow, ask or deny, as it now stands. See `runtime.gate.rules.spec.Spec`."""

    team = models.ForeignKey(Team, models.CASCADE, null=True, blank=True)
    name = models.CharField(max_length=100)
    effect = models.CharField(max_length=8, choices=[(each, each) for each in EFFECTS])
    agent = models.CharField(max_length=500, blank=True)
    tool = models.CharField(max_length=500, blank=True)
    condition = models.TextField(blank=True)
    message = models.CharField(max_length=500, blank=True)
    approvals = models.PositiveSmallIntegerField(default=1)
    role = models.CharField(max_length=16, blank=True)
    needs_reason = models.BooleanField(default=False)
    deadline = models.PositiveIntegerField(null=True, blank=True)
    assign = models.CharField(max_length=500, blank=True)
    priority = models.CharField(max_length=8, blank=True, choices=[(p, p) for p in PRIORITIES])
    escalate_after = models.PositiveIntegerField(null=True, blank=True)
    risk = models.CharField(max_length=8, blank=True, choices=[(each, each) for each in RISKS])
    outside = models.BooleanField(default=False)
    enabled = models.BooleanField(default=True)
    version = models.PositiveIntegerField(default=1)

    class Meta:
        ordering = ("name", "id")
        constraints = (
            models.UniqueConstraint(fields=["team", "name"], name="rule_name_in_a_team"),
            models.UniqueConstraint(fields=["name"], condition=Q(team=None), name="hub_rule_name"),
        )

    def __str__(self) -> str:
        return self.name

    @property
    def spec(self) -> Spec:
        values = {name: getattr(self, name) for name in SPEC_COLUMNS}
        return Spec(team=self.team.slug if self.team else "", **values)

    @property
    def about(self) -> dict[str, Any]:
        """The columns that tie an audit event to this rule."""
        return {"team": self.team.slug if self.team else "", "subject": f"rule:{self.pk}"}


class RuleVersion(models.Model):
    """For the rule's own page. The trail holds the same, and keeps it after the rule is deleted."""

    rule = models.ForeignKey(Rule, models.CASCADE, db_index=False, related_name="versions")
    version = models.PositiveIntegerField()
    body = JSONText()
    saved_by = models.CharField(max_length=150)
    saved_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("-version",)
        constraints = (models.UniqueConstraint(fields=["rule", "version"], name="rule_version"),)

    def __str__(self) -> str:
        return f"Version {self.version}"
