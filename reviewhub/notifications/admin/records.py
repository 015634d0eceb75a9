"""What was sent, and what people have chosen."""

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.text import smart_split

from reviewhub.accounts.admin_base import HubAdmin, OwnTeamsFilter, ReadOnlyAdmin, signed_in_user
from reviewhub.core.encryption.fields import containing
from reviewhub.notifications import actions, sending
from reviewhub.notifications.admin.endpoints import PersonalRowsAdmin
from reviewhub.notifications.models import (
    AppEvent,
    Cursor,
    Delivery,
    Endpoint,
    Occasion,
    Preference,
)
from reviewhub.notifications.slack import posting
from reviewhub.runtime.basics.audit_actions import Action


class EndpointFilter(admin.SimpleListFilter):
    """The plain filter would name other teams' endpoints too."""

    title = parameter_name = "endpoint"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        visible = model_admin.admin_site.get_model_admin(Endpoint).get_queryset(request)
        endpoints = visible.select_related("team", "user")
        return [(str(each.pk), f"{each.user or each.team}: {each}") for each in endpoints]

    def queryset(self, request: HttpRequest, deliveries: QuerySet[Any]) -> QuerySet[Any]:
        if (chosen := self.value()) is None:
            return deliveries
        if chosen not in dict(self.lookup_choices):
            return deliveries.none()
        endpoint = Endpoint.objects.get(pk=chosen)
        its_own = Q(endpoint=endpoint)
        if endpoint.slack_channel:
            # An update names no endpoint, because it must go out even after that is removed.
            its_own |= Q(team=endpoint.team_id, updates__conversation=endpoint.slack_channel)
        return deliveries.filter(its_own)


class OccasionFilter(admin.SimpleListFilter):
    title = parameter_name = "occasion"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [
            *Occasion.choices,
            *AppEvent.choices,
            (posting.UPDATE, "A Slack message is updated"),
            (posting.ANSWER, "A click in Slack is answered"),
            (sending.RESOLVED, "An outside agent is answered"),
            (Action.ENDPOINT_TESTED.value, "A test is sent"),
        ]

    def queryset(self, request: HttpRequest, deliveries: QuerySet[Any]) -> QuerySet[Any]:
        if not (chosen := self.value()):
            return deliveries
        known = chosen in dict(self.lookup_choices)
        return deliveries.filter(event=chosen) if known else deliveries.none()


@admin.register(Delivery)
class DeliveryAdmin(ReadOnlyAdmin):
    list_display = ("created_at", "status", "about", "to", "attempts", "problem")
    list_select_related = ("endpoint", "device", "updates", "user", "team")
    list_filter = ("status", "channel", OccasionFilter, ("team", OwnTeamsFilter), EndpointFilter)
    search_fields = ("user__username", "subject", "problem")
    fields = (*list_display, "event", "due_at", "sent_at", "team", "request", "message_id", "body")
    actions = ("retry",)

    def visible(self, request: HttpRequest) -> Q:
        # A test that was sent to a person's own endpoint is about no team.
        endpoints = self.admin_site.get_model_admin(Endpoint).get_queryset(request)
        return super().visible(request) | Q(team=None, endpoint__in=endpoints)

    def get_search_results(
        self, request: HttpRequest, deliveries: QuerySet[Delivery], search: str
    ) -> tuple[QuerySet[Delivery], bool]:
        for word in smart_split(search):
            deliveries = containing(deliveries, self.search_fields, word.strip("\"'"))
        return deliveries, False

    @admin.display
    def about(self, delivery: Delivery) -> str:
        return delivery.about

    @admin.display
    def to(self, delivery: Delivery) -> str:
        owner = delivery.user or delivery.team
        return f"{owner}: {delivery.place}" if owner else delivery.place

    @admin.action(description="Try again now", permissions=["view"])
    def retry(self, request: HttpRequest, deliveries: QuerySet[Delivery]) -> None:
        for delivery in deliveries:
            actions.retry_delivery(signed_in_user(request), delivery)
        self.message_user(request, "Those not yet sent are due now.")


@admin.register(Preference)
class PreferenceAdmin(PersonalRowsAdmin):
    list_display = fields = ("user", "channel", "told_of")


@admin.register(Cursor)
class CursorAdmin(HubAdmin, ReadOnlyAdmin):
    pass
