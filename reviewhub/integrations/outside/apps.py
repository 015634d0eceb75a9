from django.apps import AppConfig

from reviewhub.accounts.signals import user_deactivated


class OutsideConfig(AppConfig):
    name = "reviewhub.integrations.outside"
    verbose_name = "Outside agents"

    def ready(self) -> None:
        from reviewhub.integrations.outside.actions import withdraw_all

        user_deactivated.connect(withdraw_all)
