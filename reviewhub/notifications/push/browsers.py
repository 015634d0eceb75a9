"""Which browser a request comes from. A cookie says so, because it outlasts the session."""

from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from reviewhub.accounts.actions.sign_in import SIGN_IN_PAGE
from reviewhub.accounts.models import User
from reviewhub.notifications import actions
from reviewhub.notifications.models import Device

_COOKIE = "reviewhub_device"
_LONGEST_COOKIE = timedelta(days=400)  # browsers keep none for longer
# In this order, because Edge's User-Agent also says Chrome, and Chrome's also says Safari.
_BROWSERS = {"Edg": "Edge", "Firefox": "Firefox", "Chrome": "Chrome", "Safari": "Safari"}
_SYSTEMS = ("iPhone", "iPad", "Android", "Windows", "Mac", "Linux")


def device_of(request: HttpRequest) -> Device | None:
    cookie = request.COOKIES.get(_COOKIE, "")
    return Device.objects.filter(browser=cookie).first() if cookie.isalnum() else None


def remember(response: HttpResponse, device: Device) -> None:
    secure = settings.SESSION_COOKIE_SECURE
    response.set_cookie(
        _COOKIE, device.browser, _LONGEST_COOKIE, secure=secure, httponly=True, samesite="Lax"
    )


def stop_pushing(request: HttpRequest, reason: str, unless_for: User | None = None) -> None:
    if (device := device_of(request)) and device.user != unless_for:
        actions.remove_device(SIGN_IN_PAGE, device, reason)


def name_of(request: HttpRequest) -> str:
    agent = request.headers.get("User-Agent", "")
    browser = next((name for mark, name in _BROWSERS.items() if mark in agent), "A browser")
    return next((f"{browser} on {system}" for system in _SYSTEMS if system in agent), browser)
