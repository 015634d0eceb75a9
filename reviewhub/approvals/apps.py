from typing import Any

from django.apps import AppConfig

from reviewhub.accounts.signals import user_deactivated


class ApprovalsConfig(AppConfig):
    name = "reviewhub.approvals"

    def ready(self) -> None:
        user_deactivated.connect(_revoke_their_grants)


def _revoke_their_grants(user: Any, actor: Any, **_: Any) -> None:
    from reviewhub.approvals.actions.grants import revoke_grants_of

    revoke_grants_of(user, actor)
