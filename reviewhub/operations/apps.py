from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate


class OperationsConfig(AppConfig):
    name = "reviewhub.operations"

    def ready(self) -> None:
        from reviewhub.operations import encrypting
        from reviewhub.operations.counting import count_model_error
        from reviewhub.runner.signals import model_failed, starting

        model_failed.connect(count_model_error)
        pre_migrate.connect(encrypting.before_migrating, sender=self)
        post_migrate.connect(encrypting.after_migrating, sender=self)
        starting.connect(encrypting.apply_key_at_start)
