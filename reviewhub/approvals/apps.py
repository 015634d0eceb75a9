from typing import Any

from django.apps import AppConfig

from reviewhub.accounts.signals import user_deactivated


class ApprovalsConfig(AppConfig):
    name = "reviewhub.approvals"

    def ready(self) -> None:
        user_deactivated.connect(_take_back)


def _take_back(user: Any, actor: Any, **_: Any) -> None:
    from reviewhub.approvals.actions.claims import release_claims_of
    from reviewhub.approvals.actions.grants import revoke_grants_of

    revoke_grants_of(user, actor)
    release_claims_of(user, actor)
