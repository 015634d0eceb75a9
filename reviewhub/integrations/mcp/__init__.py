"""The tools of an MCP server, for an `Agent`. Needs the `mcp` extra."""

try:
    from reviewhub.integrations.mcp.tools import mcp_tools
except ModuleNotFoundError as error:
    if error.name != "mcp":
        raise
    raise ModuleNotFoundError("MCP tools need the extra: pip install 'reviewhub[mcp]'") from error

__all__ = ["mcp_tools"]
