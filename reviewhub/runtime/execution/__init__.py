"""Runs a thread: its nodes, tool calls, model calls and questions."""
