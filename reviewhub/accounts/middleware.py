"""Shows times in the reader's zone: the one in their profile, or else their browser's."""

from collections.abc import Callable
from typing import Any
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from asgiref.sync import iscoroutinefunction
from django.http import HttpRequest
from django.utils import timezone
from django.utils.decorators import sync_and_async_middleware

from reviewhub.accounts.access import Anyone
from reviewhub.accounts.zones import zone


def reader_zone(user: Anyone, cookies: dict[str, str]) -> ZoneInfo | None:
    return zone(getattr(user, "timezone", "")) or zone(unquote(cookies.get("tz", "")))


@sync_and_async_middleware
def time_zone(get_response: Callable[[HttpRequest], Any]) -> Callable[[HttpRequest], Any]:
    def respond(request: HttpRequest) -> Any:
        with timezone.override(reader_zone(request.user, request.COOKIES)):
            return get_response(request)

    async def respond_async(request: HttpRequest) -> Any:
        # Django caches `user` and `auser` apart; sharing the answer saves the view a query.
        request.user = await request.auser()
        with timezone.override(reader_zone(request.user, request.COOKIES)):
            return await get_response(request)

    return respond_async if iscoroutinefunction(get_response) else respond
