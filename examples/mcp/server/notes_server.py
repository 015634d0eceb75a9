"""A small MCP server that keeps notes as files: `python notes_server.py FOLDER [PORT]`.

With a port it serves HTTP at http://127.0.0.1:PORT/mcp, and otherwise stdio.
"""

import sys
from pathlib import Path
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations
from pydantic import Field

Title = Annotated[str, Field(pattern=r"^[\w -]{1,60}$")]

folder = Path(sys.argv[1])
server = MCPServer("notes", log_level="WARNING")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def read_notes() -> dict[str, str]:
    """Read every note, by title."""
    return {path.stem: path.read_text("utf-8") for path in sorted(folder.glob("*.txt"))}


@server.tool()
def write_note(title: Title, text: str) -> str:
    """Write a note, replacing any with the same title."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{title}.txt").write_text(text, "utf-8")
    return f"Wrote {title}."


if len(sys.argv) > 2:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[2]))
else:
    server.run()
