"""`reviewhub mcp URL`: a toolbox on standard input and output, for clients that start a command."""

import argparse
import asyncio
import os
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx2
from mcp import Client, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from reviewhub.integrations.mcp.connection import cause_of, innermost
from reviewhub.integrations.mcp.links import over_http

_AGAIN = "If the call had begun, sending it again with the same arguments gets its result."
_REFUSED = (400, 401, 403, 404, 405, 413, 501)  # after these statuses nothing has run


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "reviewhub mcp", description="Serve a hub's toolbox over stdio. Reads REVIEWHUB_TOKEN."
    )
    parser.add_argument("url", help="such as https://review.example.com/mcp/shop")
    return parser


def main(arguments: list[str]) -> None:
    parser = make_parser()
    url, token = (
        parser.parse_args(arguments).url.strip(),
        os.environ.get("REVIEWHUB_TOKEN", "").strip(),
    )
    if not url.startswith(("http://", "https://")):
        parser.error("the URL must begin with https:// or http://")
    if not (token and token.isascii() and token.isprintable()):
        parser.error("set REVIEWHUB_TOKEN to a program's token, from the hub's Connect page")
    with suppress(KeyboardInterrupt):
        asyncio.run(Bridge(url, token).serve())


class Bridge:
    def __init__(self, url: str, token: str) -> None:
        self.url = url
        self.headers = {"Authorization": f"Bearer {token}", "ReviewHub-Session": uuid.uuid4().hex}

    async def serve(self) -> None:
        server = Server("ReviewHub", on_list_tools=self._list, on_call_tool=self._call)
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
        # This withdraws the cards of calls that the client was told to send again.
        with suppress(httpx2.HTTPError):
            async with httpx2.AsyncClient(headers=self.headers, timeout=2) as http:
                await http.delete(self.url)

    async def _list(self, context: Any, params: Any) -> types.ListToolsResult:
        async with self._hub(context) as hub:
            return types.ListToolsResult(tools=(await hub.list_tools()).tools)

    async def _call(
        self, context: Any, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            async with self._hub(context) as hub:
                progress = context.session.report_progress
                result = await hub.call_tool(params.name, params.arguments, None, progress)
        except MCPError as error:
            text = f"{error} {_AGAIN}" if error.code == types.INTERNAL_ERROR else str(error)
            return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
        return result.model_copy(update={"meta": None})

    @asynccontextmanager
    async def _hub(self, context: Any) -> AsyncIterator[Client]:
        """A connection for each request, so that the bridge outlives a restart of the hub."""
        refusals: list[str] = []

        async def note_refusal(response: httpx2.Response) -> None:
            if response.status_code in _REFUSED or response.is_redirect:
                await response.aread()
                refusals.append(_reason_in(response))

        transport = over_http(self.url, self.headers, event_hooks={"response": [note_refusal]})
        client = context.session.client_params
        options: Any = {
            "client_info": client and client.client_info,
            "validate_tool_results": False,
        }
        try:
            async with Client(transport(), cache=None, **options) as hub:
                yield hub
        except Exception as error:
            cause = innermost(error)
            if isinstance(cause, MCPError) and cause.code == types.INVALID_PARAMS:
                raise cause from None
            if refusals:
                raise MCPError(types.INVALID_REQUEST, f"The hub refused: {refusals[-1]}") from None
            message = f"The hub gave no answer: {cause_of(error).rstrip('.')}."
            raise MCPError(types.INTERNAL_ERROR, message) from None


def _reason_in(response: httpx2.Response) -> str:
    with suppress(ValueError):
        match response.json():
            case {"error": {"message": message}} | {"message": message}:
                return str(message)
    return f"HTTP {response.status_code}. A toolbox's address is like https://HUB/mcp/NAME."
