from typing import Any

from django.apps import AppConfig


class LangGraphConfig(AppConfig):
    name = "reviewhub.integrations.langgraph"
    verbose_name = "LangGraph"

    def ready(self) -> None:
        from reviewhub.integrations.langgraph.finding import ENGINE, Finder
        from reviewhub.runner import engines

        engines.register(ENGINE, _load_engine)
        engines.make_finder = Finder


def _load_engine() -> Any:
    from reviewhub.integrations.langgraph.engine import LangGraph

    return LangGraph()
