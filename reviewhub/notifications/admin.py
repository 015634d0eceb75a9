from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse

from reviewhub.accounts.admin.people import own_memberships
from reviewhub.accounts.admin_base import HubAdmin, ReadOnlyAdmin, TeamRowsAdmin, signed_in_user
from reviewhub.notifications import actions
from reviewhub.notifications.forms import EndpointForm
from reviewhub.notifications.models import (
    AllowedNetwork,
    Cursor,
    Delivery,
    Endpoint,
    Occasion,
    Preference,
)


@admin.register(Endpoint)
class EndpointAdmin(TeamRowsAdmin):
    """Admins add their teams' endpoints. People add their own, on their Notifications page."""

    form = EndpointForm
    list_display = ("__str__", "team", "user", "is_active", "created_at")
    list_select_related = ("team", "user")
    list_filter = ("kind", "is_active")
    actions = ("send_test",)

    def visible(self, request: HttpRequest) -> Q:
        return super().visible(request) | Q(user__in=own_memberships(request).values("user"))

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        # Deleting an endpoint deletes its deliveries, which nobody has the right to delete singly.
        return [f"{each}, and the record of its deliveries" for each in objs], {}, set(), []

    def get_fields(self, request: HttpRequest, obj: Endpoint | None = None) -> Any:
        if obj is None:
            return ("team", "kind", "url", "name", "occasions")
        return (*self.get_readonly_fields(request, obj), "occasions", "is_active")

    def get_readonly_fields(self, request: HttpRequest, obj: Endpoint | None = None) -> Any:
        return ("team" if obj.team else "user", "kind", "host") if obj else ()

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"occasions": Occasion.values}

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        return super().formfield_for_foreignkey(db_field, request, required=True, **kwargs)

    def save_model(self, request: HttpRequest, obj: Endpoint, form: Any, change: bool) -> None:
        if change:
            actions.change_endpoint(
                signed_in_user(request), obj, obj.occasions, active=obj.is_active
            )
        else:
            assert obj.team
            added = actions.add_endpoint(
                signed_in_user(request), obj.team, obj.kind, obj.url, obj.occasions, name=obj.name
            )
            obj.pk, obj.secret = added.pk, added.secret

    def response_add(self, request: HttpRequest, obj: Any, *args: Any, **kw: Any) -> HttpResponse:
        if not obj.secret:
            return super().response_add(request, obj, *args, **kw)
        return self.show_once(request, "Signing secret", obj.secret)

    def delete_model(self, request: HttpRequest, obj: Endpoint) -> None:
        actions.remove_endpoint(signed_in_user(request), obj)

    @admin.action(description="Send a test", permissions=["change"])
    def send_test(self, request: HttpRequest, endpoints: QuerySet[Endpoint]) -> None:
        for endpoint in endpoints:
            actions.send_test(signed_in_user(request), endpoint)
        self.message_user(request, "On its way. Deliveries shows how it went.")


@admin.register(Delivery)
class DeliveryAdmin(ReadOnlyAdmin):
    list_display = ("created_at", "event", "to", "status", "attempts", "due_at", "problem")
    list_select_related = ("endpoint", "user", "team")
    list_filter = ("status",)
    fields = (*list_display, "sent_at", "team", "request", "message_id", "subject", "body")
    actions = ("retry",)

    @admin.display
    def to(self, delivery: Delivery) -> str:
        return f"{delivery.user or delivery.team}: {delivery.endpoint or 'email'}"

    @admin.action(description="Try again now", permissions=["view"])
    def retry(self, request: HttpRequest, deliveries: QuerySet[Delivery]) -> None:
        for delivery in deliveries:
            actions.retry_delivery(signed_in_user(request), delivery)
        self.message_user(request, "Those not yet sent are due now.")


@admin.register(Preference)
class PreferenceAdmin(ReadOnlyAdmin):
    list_display = ("user", "occasions")

    def visible(self, request: HttpRequest) -> Q:
        return Q(user__in=own_memberships(request).values("user"))


@admin.register(Cursor)
class CursorAdmin(HubAdmin, ReadOnlyAdmin):
    pass


@admin.register(AllowedNetwork)
class AllowedNetworkAdmin(HubAdmin):
    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        obj.pk = actions.allow_network(signed_in_user(request), obj.network).pk

    def delete_model(self, request: HttpRequest, obj: AllowedNetwork) -> None:
        actions.bar_network(signed_in_user(request), obj)
