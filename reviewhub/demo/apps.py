from django.apps import AppConfig


class DemoConfig(AppConfig):
    name = "reviewhub.demo"

    def ready(self) -> None:
        from reviewhub.demo.scripts import has_script, scripted_model
        from reviewhub.runner import clients

        clients.demo = clients.Demo(has_script, scripted_model)
