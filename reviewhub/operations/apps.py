from django.apps import AppConfig


class OperationsConfig(AppConfig):
    name = "reviewhub.operations"

    def ready(self) -> None:
        from reviewhub.operations.counting import count_model_error
        from reviewhub.runner.signals import model_failed

        model_failed.connect(count_model_error)
