"""Graphs, the agent loop, tools, hooks and the model client. Nothing here imports Django."""
