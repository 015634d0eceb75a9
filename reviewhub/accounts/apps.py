from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "reviewhub.accounts"
    default_auto_field = "django.db.models.BigAutoField"
    verbose_name = "People and teams"

    def ready(self) -> None:
        from allauth.mfa.models import Authenticator

        from reviewhub.accounts.second_factor import convert_secrets
        from reviewhub.core.encryption import conversion

        conversion.converting.connect(convert_secrets)
        conversion.other_tables.add(Authenticator._meta.db_table)
