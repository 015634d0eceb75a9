from django.apps import AppConfig


class ToolboxesConfig(AppConfig):
    name = "reviewhub.integrations.toolboxes"
    verbose_name = "Toolboxes"
