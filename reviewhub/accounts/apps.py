from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "reviewhub.accounts"
    default_auto_field = "django.db.models.BigAutoField"
    verbose_name = "People and teams"

    def ready(self) -> None:
        from reviewhub.accounts.second_factor import convert_secrets
        from reviewhub.core.encryption.conversion import converting

        converting.connect(convert_secrets)
