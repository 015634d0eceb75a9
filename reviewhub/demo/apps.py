from django.apps import AppConfig


class DemoConfig(AppConfig):
    name = "reviewhub.demo"

    def ready(self) -> None:
        from reviewhub.demo.scripts import script_for
        from reviewhub.runner import clients

        clients.demo_script = script_for
