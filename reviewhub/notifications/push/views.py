"""Turning push on and off for a device, and the script that receives it."""

import secrets

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_POST, require_safe

from reviewhub.accounts.admin_base import signed_in_user
from reviewhub.core.environment import ASSETS
from reviewhub.notifications import actions
from reviewhub.notifications.models import Device
from reviewhub.notifications.push import browsers
from reviewhub.refusals import Refusal


@require_safe
@cache_control(no_cache=True)
def service_worker(request: HttpRequest) -> HttpResponse:
    """A service worker's scope is its own folder, so this one cannot be served from /static/."""
    script = (ASSETS / "static/js/service-worker.js").read_bytes()
    return HttpResponse(script, content_type="text/javascript; charset=utf-8")


@login_required
@require_POST
def subscribe(request: HttpRequest) -> HttpResponse:
    earlier = browsers.device_of(request)
    device = Device(
        name=browsers.name_of(request),
        browser=earlier.browser if earlier else secrets.token_hex(24),
        url=request.POST.get("endpoint", ""),
        public_key=request.POST.get("p256dh", ""),
        auth_secret=request.POST.get("auth", ""),
    )
    response = redirect("notification-settings")
    try:
        browsers.remember(response, actions.add_device(signed_in_user(request), device))
        messages.success(request, "Push is on for this device. Send a test to see it arrive.")
    except Refusal as refusal:
        messages.error(request, f"Push was not turned on. {refusal.message}")
    return response


@login_required
@require_POST
def device(request: HttpRequest, pk: int) -> HttpResponse:
    user = signed_in_user(request)
    own = get_object_or_404(user.devices, pk=pk)
    if "remove" in request.POST:
        actions.remove_device(user, own)
        messages.success(request, f"Push is off for {own}.")
    else:
        actions.send_test_push(user, own)
        messages.success(request, "A test is on its way. Deliveries shows how it went.")
    return redirect("notification-settings")
