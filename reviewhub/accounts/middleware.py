"""Shows times in the reader's zone: the one in their profile, or else their browser's."""

from urllib.parse import unquote

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin

from reviewhub.accounts.zones import zone


class TimeZoneMiddleware(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> None:
        chosen = request.user.timezone if request.user.is_authenticated else ""
        if found := zone(chosen) or zone(unquote(request.COOKIES.get("tz", ""))):
            timezone.activate(found)

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        timezone.deactivate()
        return response
