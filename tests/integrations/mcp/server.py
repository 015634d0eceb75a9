"""An MCP server whose tools note each run in a file: `python server.py FILE [PORT]`."""

import os
import sys

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import (
    ElicitRequest,
    ElicitRequestFormParams,
    ImageContent,
    InputRequiredResult,
    ToolAnnotations,
)

server = MCPServer("test", log_level="CRITICAL")


def note(what):
    with open(sys.argv[1], "a", encoding="utf-8") as file:
        file.write(f"{what}\n")


@server.tool(name="bank.pay")
async def pay(to: str, then: str = "return") -> str:
    """Pay someone."""
    note(to)
    if then == "die":
        os._exit(1)
    if then == "hang":
        await anyio.sleep(600)
    if then == "fail":
        raise ToolError("No funds")
    return f"Paid {to}"


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def look(ctx: Context) -> dict:
    request = ctx.request_context.request
    token = request.headers.get("x-token") if request else os.environ.get("TOKEN")
    return {"pid": os.getpid(), "token": token, "leak": os.environ.get("HUB_SECRET")}


@server.tool(annotations=ToolAnnotations(destructive_hint=False))
def draw(data: str = "AAAA") -> ImageContent:
    return ImageContent(type="image", data=data, mime_type="image/png")


@server.tool()
def book(ctx: Context) -> str | InputRequiredResult:
    note(f"book {ctx.request_state}")
    if answers := ctx.input_responses:
        return f"{answers['seat'].action} {answers['seat'].content}"
    schema = {"type": "object", "properties": {"row": {"type": "integer"}}, "required": ["row"]}
    question = ElicitRequestFormParams(message="Which row?", requested_schema=schema)
    asked = {"seat": ElicitRequest(params=question)}
    return InputRequiredResult(input_requests=asked, request_state="reserved")


@server.tool()
def withdraw_payments() -> str:
    server.remove_tool("bank.pay")
    return "Withdrawn"


if len(sys.argv) > 2:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[2]))
else:
    server.run()
