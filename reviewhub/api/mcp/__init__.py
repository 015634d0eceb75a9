"""Serves each toolbox at `/mcp/NAME`."""
