"""Hosts compiled LangGraph graphs. The package itself is imported only if an agent holds one."""
