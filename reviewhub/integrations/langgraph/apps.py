import sys
from typing import Any

from django.apps import AppConfig


class LangGraphConfig(AppConfig):
    name = "reviewhub.integrations.langgraph"
    verbose_name = "LangGraph"

    def ready(self) -> None:
        from reviewhub.runner import engines

        engines.register("langgraph", _load_engine, _is_graph)


def _load_engine() -> Any:
    from reviewhub.integrations.langgraph.engine import LangGraph

    return LangGraph()


def _is_graph(value: object) -> bool:
    # A file that holds a graph has imported the package, so there is no need to do it here.
    return isinstance(value, getattr(sys.modules.get("langgraph.pregel"), "Pregel", ()))
