"""The calls that MCP clients make to toolboxes. `api.mcp` speaks the protocol."""
