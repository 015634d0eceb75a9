from django.apps import AppConfig


class LangGraphConfig(AppConfig):
    name = "reviewhub.integrations.langgraph"
    verbose_name = "LangGraph"
