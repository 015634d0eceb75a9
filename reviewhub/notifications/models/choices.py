"""What people have chosen to be told of."""

from collections.abc import Iterable
from typing import Self

from django.db import models

from reviewhub.accounts.models import User
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.notifications.filters import Filters
from reviewhub.refusals import Invalid
from reviewhub.runtime.basics.audit_actions import Action


class Occasion(models.TextChoices):
    """The audit events that people can be told of."""

    RAISED = Action.REQUEST_RAISED.value, "A request arrives"
    REMINDED = Action.REQUEST_REMINDED.value, "A deadline draws near"
    ESCALATED = Action.REQUEST_ESCALATED.value, "A request is escalated to leads"
    HANDED_OVER = Action.REQUEST_HANDED_OVER.value, "A request is handed over"

    @classmethod
    def checked(cls, occasions: Iterable[str], channel: str = "") -> list[str]:
        """In their usual order. A signed webhook may choose `AppEvent`s too."""
        chosen = set(occasions)
        known = [*cls.values, *AppEvent.values]
        if unknown := chosen.difference(known):
            raise Invalid(f"There is no notification called {min(unknown)!r}.")
        if channel != Channel.WEBHOOK and (barred := chosen.intersection(AppEvent.values)):
            raise Invalid(f"Only a signed webhook can be told of {min(barred)}.")
        return [value for value in known if value in chosen]


class AppEvent(models.TextChoices):
    """What an application can be told of, by a signed webhook. None is chosen by default."""

    SETTLED = "request.settled", "A request is settled (signed webhooks only)"
    STARTER_ASKED = "starter.asked", "A thread asks its starter (signed webhooks only)"
    ENDED = "thread.ended", "A thread ends (signed webhooks only)"


_IN_SHORT: dict[str, str] = {
    Occasion.RAISED: "arrivals",
    Occasion.REMINDED: "reminders",
    Occasion.ESCALATED: "escalations",
    Occasion.HANDED_OVER: "hand-overs",
    AppEvent.SETTLED: "settled requests",
    AppEvent.STARTER_ASKED: "questions for a starter",
    AppEvent.ENDED: "ended threads",
}


class Channel(models.TextChoices):
    TAB = "tab", "Open tab"
    PUSH = "push", "Push"
    EMAIL = "email", "Email"
    SLACK_APP = "slack_app", "Slack app"
    SLACK = "slack", "Slack incoming webhook"
    WEBHOOK = "webhook", "Signed webhook"


def usual_occasions() -> list[str]:
    """All but each new request, which in a busy team would be hundreds of mails a day."""
    return [value for value in Occasion.values if value != Occasion.RAISED]


class Choice(models.Model):
    """The occasions that something is told of, and the filters that a request must pass."""

    occasions = models.JSONField("told when", default=list, blank=True)
    stored_filters = models.JSONField("filters", default=dict, blank=True, editable=False)

    class Meta:
        abstract = True

    @property
    def filters(self) -> Filters:
        return Filters.from_stored(self.stored_filters)

    def covers(self, occasion: str, request: ApprovalRequest) -> bool:
        return occasion in self.occasions and self.filters.passes(request)

    def told_of(self) -> str:
        occasions = ", ".join(_IN_SHORT[each] for each in self.occasions).capitalize()
        return " · ".join([occasions, *self.filters.in_words()]) if occasions else "Nothing"


class Preference(Choice):
    """One person's choice for a channel that needs no endpoint. With no row, `usual` applies."""

    CHANNELS = (Channel.TAB, Channel.PUSH, Channel.EMAIL, Channel.SLACK_APP)

    user = models.ForeignKey(User, models.CASCADE, db_index=False, related_name="+")
    channel = models.CharField(max_length=16, choices=Channel, default=Channel.EMAIL)

    class Meta:
        verbose_name = "personal choice"
        constraints = (
            models.UniqueConstraint(fields=("user", "channel"), name="one_choice_a_channel"),
        )

    def __str__(self) -> str:
        return f"{self.get_channel_display()} for {self.user}"

    @classmethod
    def usual(cls, channel: str) -> Self:
        occasions = usual_occasions() if channel == Channel.EMAIL else Occasion.values
        return cls(channel=channel, occasions=occasions)
