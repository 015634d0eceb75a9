"""The Notifications page, and the page of one of a person's endpoints."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from reviewhub.accounts.admin_base import signed_in_user
from reviewhub.notifications import actions
from reviewhub.notifications.forms import ChoiceForm, EndpointForm
from reviewhub.notifications.models import Channel, Endpoint, Preference, SlackAccount
from reviewhub.notifications.push import browsers, keys
from reviewhub.notifications.slack import codes
from reviewhub.notifications.views.after_saving import (
    remember_new_secret,
    take_new_secret,
    warn_of_unknown_agents,
)
from reviewhub.refusals import Refusal


@login_required
@never_cache
def overview(request: HttpRequest) -> HttpResponse:
    """A POST here adds an endpoint."""
    user = signed_in_user(request)
    form = EndpointForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        given = {name: form.cleaned_data[name] for name in ("kind", "url", "name", "occasions")}
        try:
            added = actions.add_endpoint(user, user, **given, filters=form.filters)
        except Refusal as refusal:
            form.add_error(None, refusal.message)
        else:
            remember_new_secret(request, added)
            return _saved(request, form, "Added. Send a test to see that it arrives.")
    return _page(request, form, {})


@login_required
@never_cache
@require_POST
def choose(request: HttpRequest, channel: str) -> HttpResponse:
    if channel not in Preference.CHANNELS:
        raise Http404
    user = signed_in_user(request)
    form = ChoiceForm(request.POST, auto_id=f"{channel}-%s")
    if not form.is_valid():
        return _page(request, EndpointForm(), {channel: form})
    occasions = form.cleaned_data["occasions"]
    actions.choose(user, user, occasions, channel=channel, filters=form.filters)
    return _saved(request, form, "Saved.")


@login_required
@never_cache
def endpoint(request: HttpRequest, pk: int) -> HttpResponse:
    user = signed_in_user(request)
    own = get_object_or_404(user.endpoints, pk=pk)
    # Validating writes to the form's instance, and the page must go on naming the stored one.
    form = EndpointForm(request.POST or None, instance=user.endpoints.get(pk=pk))
    try:
        if "remove" in request.POST:
            actions.remove_endpoint(user, own)
            messages.success(request, "Removed.")
        elif "test" in request.POST:
            actions.send_test(user, own)
            messages.success(request, "A test is on its way. Deliveries shows how it went.")
        elif form.is_valid():
            given = {name: form.cleaned_data[name] for name in ("url", "name", "occasions")}
            active = "switch_off" not in request.POST
            actions.change_endpoint(user, own, **given, active=active, filters=form.filters)
            return _saved(request, form, "Saved.")
        else:
            return render(request, "notifications/endpoint.html", {"endpoint": own, "form": form})
    except Refusal as refusal:
        messages.error(request, refusal.message)
    return redirect("notification-settings")


def _saved(request: HttpRequest, form: ChoiceForm, message: str) -> HttpResponse:
    messages.success(request, message)
    warn_of_unknown_agents(request, form.filters)
    return redirect("notification-settings")


def _page(request: HttpRequest, new: EndpointForm, refused: dict[str, ChoiceForm]) -> HttpResponse:
    user = signed_in_user(request)
    chosen = {each.channel: each for each in Preference.objects.filter(user=user)}
    channels: dict[str, Any] = {}
    for name in (each.value for each in Preference.CHANNELS):
        choice = chosen.get(name) or Preference.usual(Channel(name))
        blank = ChoiceForm(initial=ChoiceForm.initial_for(choice), auto_id=f"{name}-%s")
        channels[name] = {"name": name, "choice": choice, "form": refused.get(name, blank)}
    endpoints: list[Endpoint] = list(user.endpoints.all())
    context = {
        "form": new,
        "refused": bool(refused),
        "added": take_new_secret(request, user.endpoints.all()),
        "channels": channels,
        "endpoints": [(each, each.deliveries.order_by("id").last()) for each in endpoints],
        "devices": user.devices.all(),
        "this_device": browsers.device_of(request),
        "push_key": keys.public_key(),
        "has_slack_app": bool(settings.REVIEWHUB_SLACK),
        "slack_account": SlackAccount.objects.filter(user=user).first(),
        "slack_code": codes.current(user),
    }
    return render(request, "notifications/choices.html", context)
