from typing import Any

from django.contrib.auth.backends import ModelBackend
from django.http import HttpRequest, HttpResponse


class PeopleBackend(ModelBackend):
    """Passwords and sessions, for active people only: a program never signs in."""

    def user_can_authenticate(self, user: Any) -> bool:
        return bool(user.is_active and not user.is_program)

    def get_user_permissions(self, user_obj: Any, obj: Any = None) -> set[str]:
        return set()

    def get_group_permissions(self, user_obj: Any, obj: Any = None) -> set[str]:
        return set()


def locked_out(request: HttpRequest, response: HttpResponse, credentials: Any) -> HttpResponse:
    """The sign-in form has already explained the lock, so only the status is left to set."""
    response.status_code = 429
    return response
