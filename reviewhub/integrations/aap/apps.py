from django.apps import AppConfig


class AapConfig(AppConfig):
    name = "reviewhub.integrations.aap"
    verbose_name = "Agent Approval Protocol"

    def ready(self) -> None:
        from reviewhub.integrations.aap.webhooks import announce
        from reviewhub.integrations.outside.actions import decided

        decided.connect(announce)
