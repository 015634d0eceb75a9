"""Hosts compiled LangGraph graphs. Only `apps`, `models` and `admin` load without the package."""
