"""The places that notifications go to."""

from typing import Any

from django.conf import settings
from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html

from reviewhub.accounts.admin.people import own_memberships
from reviewhub.accounts.admin_base import HubAdmin, ReadOnlyAdmin, TeamRowsAdmin, signed_in_user
from reviewhub.notifications import actions
from reviewhub.notifications.forms import EndpointForm, TeamEndpointForm
from reviewhub.notifications.models import AllowedNetwork, Device, Endpoint, SlackAccount
from reviewhub.notifications.views.after_saving import (
    remember_new_secret,
    take_new_secret,
    warn_of_unknown_agents,
    warn_of_unknown_assignees,
)

_CHOICE = ("occasions", "least_risk", "agents", "assignment")


@admin.register(Endpoint)
class EndpointAdmin(TeamRowsAdmin):
    """Admins add their teams' endpoints. People add their own, on their Notifications page."""

    list_display = ("__str__", "team", "user", "told_of", "is_active", "sent")
    list_select_related = ("team", "user")
    list_filter = ("kind", "is_active")
    actions = ("send_test",)

    def visible(self, request: HttpRequest) -> Q:
        return super().visible(request) | Q(user__in=own_memberships(request).values("user"))

    @admin.display(description="Deliveries")
    def sent(self, endpoint: Endpoint) -> str:
        listing = reverse("admin:notifications_delivery_changelist")
        return format_html('<a href="{}?endpoint={}">See deliveries</a>', listing, endpoint.pk)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        # Deleting an endpoint deletes its deliveries, which nobody has the right to delete singly.
        return [f"{each}, and the record of its deliveries" for each in objs], {}, set(), []

    def get_form(self, request: HttpRequest, obj: Any = None, *args: Any, **kwargs: Any) -> Any:
        kwargs["form"] = EndpointForm if obj and obj.user else TeamEndpointForm
        return super().get_form(request, obj, *args, **kwargs)

    def get_fields(self, request: HttpRequest, obj: Endpoint | None = None) -> Any:
        if obj is None:
            channel = ["slack_channel"] if settings.REVIEWHUB_SLACK else []
            return ("team", "kind", "url", *channel, "name", *_CHOICE, "assigned_to")
        address = ["slack_channel" if obj.slack_channel else "url"]
        if obj.user and obj.user.is_program:
            address = []  # only the Agent Approval Protocol changes it, after a challenge
        choice = (*_CHOICE, "assigned_to") if obj.team else _CHOICE
        return (*self.get_readonly_fields(request, obj), *address, "name", *choice, "is_active")

    def get_readonly_fields(self, request: HttpRequest, obj: Endpoint | None = None) -> Any:
        if obj is None:
            return ()
        host = [] if obj.slack_channel else ["host"]  # a channel's ID has a field of its own
        return ("team" if obj.team else "user", "kind", *host, "sent")

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        return super().formfield_for_foreignkey(db_field, request, required=True, **kwargs)

    def save_model(self, request: HttpRequest, obj: Endpoint, form: Any, change: bool) -> None:
        by = signed_in_user(request)
        given = {name: form.cleaned_data.get(name, "") for name in ("url", "slack_channel", "name")}
        given |= {"occasions": form.cleaned_data["occasions"], "filters": form.filters}
        if change:
            actions.change_endpoint(by, obj, **given, active=obj.is_active)
        else:
            assert obj.team
            obj.pk = actions.add_endpoint(by, obj.team, obj.kind, **given).pk
        obj.refresh_from_db()
        warn_of_unknown_agents(request, form.filters)
        if obj.team:
            warn_of_unknown_assignees(request, form.filters, obj.team)

    def response_add(self, request: HttpRequest, obj: Any, *args: Any, **kw: Any) -> HttpResponse:
        if not obj.secret:
            return super().response_add(request, obj, *args, **kw)
        remember_new_secret(request, obj)
        return redirect("admin:notifications_endpoint_change", obj.pk)

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if request.method == "GET":
            endpoints: Any = self.get_queryset(request)
            if added := take_new_secret(request, endpoints):
                return self.show_once(request, "Signing secret", added.secret)
        return super().changeform_view(request, *args, **kwargs)

    def delete_model(self, request: HttpRequest, obj: Endpoint) -> None:
        actions.remove_endpoint(signed_in_user(request), obj)

    @admin.action(description="Send a test", permissions=["change"])
    def send_test(self, request: HttpRequest, endpoints: QuerySet[Endpoint]) -> None:
        for endpoint in endpoints:
            actions.send_test(signed_in_user(request), endpoint)
        self.message_user(request, "On its way. Deliveries shows how it went.")


class PersonalRowsAdmin(ReadOnlyAdmin):
    """Rows that belong to one person each, shown to the admins of that person's teams."""

    list_select_related = ("user",)

    def visible(self, request: HttpRequest) -> Q:
        return Q(user__in=own_memberships(request).values("user"))


@admin.register(Device)
class DeviceAdmin(PersonalRowsAdmin):
    list_display = fields = ("user", "name", "host", "created_at")
    actions = ("remove",)

    @admin.action(description="Stop pushing to these", permissions=["view"])
    def remove(self, request: HttpRequest, devices: QuerySet[Device]) -> None:
        for device in devices:
            actions.remove_device(signed_in_user(request), device)
        self.message_user(request, "Removed.")


@admin.register(SlackAccount)
class SlackAccountAdmin(PersonalRowsAdmin):
    list_display = ("user", "name", "member", "workspace", "created_at")
    actions = ("unlink",)

    @admin.action(description="Unlink", permissions=["view"])
    def unlink(self, request: HttpRequest, accounts: QuerySet[SlackAccount]) -> None:
        for account in accounts:
            actions.unlink_slack(signed_in_user(request), account)
        self.message_user(request, "Unlinked.")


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
