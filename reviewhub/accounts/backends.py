from typing import Any

from django.contrib.auth.backends import ModelBackend


class PeopleBackend(ModelBackend):
    """Passwords and sessions, for active people only: a program never signs in."""

    def user_can_authenticate(self, user: Any) -> bool:
        return bool(user.is_active and not user.is_program)

    def get_user_permissions(self, user_obj: Any, obj: Any = None) -> set[str]:
        return set()

    def get_group_permissions(self, user_obj: Any, obj: Any = None) -> set[str]:
        return set()
