"""One connection to an MCP server, shared by the runner's threads and remade when it breaks.

The client is asynchronous and the runtime is not, so connections live on a loop of their own.
"""

import asyncio
import atexit
import sys
import threading
import weakref
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, TypeVar

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError

from reviewhub.runtime.basics.errors import ToolError, UnknownOutcome

T = TypeVar("T")
Transport = Callable[[], AbstractAsyncContextManager[Any]]

CONNECT_SECONDS = 30.0
MAX_PAGES = 100
# The server turned the request away. After any other error the tool may have begun its work.
NOT_STARTED = {types.INVALID_PARAMS, types.METHOD_NOT_FOUND, types.HEADER_MISMATCH}

_connections: "weakref.WeakSet[Connection]" = weakref.WeakSet()
_starting = threading.Lock()
_loop: asyncio.AbstractEventLoop | None = None


def over_stdio(parameters: StdioServerParameters) -> Transport:
    return lambda: stdio_client(parameters, errlog=sys.__stderr__ or sys.stderr)


def over_http(url: str, headers: dict[str, str]) -> Transport:
    @asynccontextmanager
    async def transport() -> AsyncIterator[Any]:
        timeout = httpx2.Timeout(CONNECT_SECONDS, read=None)  # each call has its own limit
        async with (
            httpx2.AsyncClient(headers=headers, timeout=timeout) as http,
            streamable_http_client(url, http_client=http, keep_open_on_network_error=True) as pair,
        ):
            yield pair

    return transport


class Connection:
    def __init__(self, label: str, transport: Transport) -> None:
        self.label = label
        self._transport = transport
        self._client: Client | None = None
        self._holder: asyncio.Task[None] | None = None
        self._leave = asyncio.Event()
        self._changing = asyncio.Lock()
        _connections.add(self)

    def tools(self) -> list[types.Tool]:
        """What the server offers now. Raises ToolError if it cannot be reached."""
        return _wait_for(self._reach())[1]

    def call(self, tool: types.Tool, arguments: dict[str, Any], seconds: float) -> Any:
        return _wait_for(self._call(tool, arguments, seconds))

    def close(self) -> None:
        """Ends the server's process, if there is one. The next call connects again."""
        if self._holder is not None:
            _wait_for(self._disconnect())

    async def _call(self, tool: types.Tool, arguments: dict[str, Any], seconds: float) -> Any:
        # Listing first tells a server that died while idle from one that dies during the call.
        client, offered = await self._reach()
        now = next((each for each in offered if each.name == tool.name), None)
        if now is None or _terms(now) != _terms(tool):
            raise ToolError(
                f"The MCP server {self.label} has changed or removed {tool.name} since it was "
                "loaded, so it was not called. Restart the hub to load it again."
            )
        try:
            async with asyncio.timeout(seconds):
                return await client.call_tool(tool.name, arguments)
        except Exception as error:
            if isinstance(error, MCPError) and error.code in NOT_STARTED:
                raise ToolError(f"The MCP server refused the call: {error}") from error
            message = f"The MCP server {self.label} gave no result: {_cause(error)}"
            raise UnknownOutcome(message) from error

    async def _reach(self) -> tuple[Client, list[types.Tool]]:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                client = await self._connect()
                try:
                    return client, await _list(client)
                except Exception:
                    client = await self._connect(broken=client)
                    return client, await _list(client)
        except Exception as error:
            message = f"The MCP server {self.label} could not be reached: {_cause(error)}"
            raise ToolError(message) from error

    async def _connect(self, broken: Client | None = None) -> Client:
        async with self._changing:
            if self._client is not None and self._client is not broken:
                return self._client
            await self._disconnect()
            ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
            self._leave = asyncio.Event()
            self._holder = asyncio.create_task(self._hold(ready, self._leave))
            self._client = await ready
            return self._client

    async def _hold(self, ready: "asyncio.Future[Client]", leave: asyncio.Event) -> None:
        """A client must be entered and left by the same task."""
        try:
            async with (
                asyncio.timeout(CONNECT_SECONDS) as limit,
                Client(self._transport(), cache=None, validate_tool_results=False) as client,
            ):
                limit.reschedule(None)
                ready.set_result(client)
                await leave.wait()
        except Exception as error:
            if not ready.done():  # otherwise the calls in flight report it
                ready.set_exception(error)

    async def _disconnect(self) -> None:
        holder, self._holder, self._client = self._holder, None, None
        self._leave.set()
        if holder is not None:
            await asyncio.wait([holder])


async def _list(client: Client) -> list[types.Tool]:
    tools, cursor = [], None
    for _ in range(MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            return tools
    raise ValueError(f"its list of tools is longer than {MAX_PAGES} pages")


def _terms(tool: types.Tool) -> object:
    """What the gate relied on when it let the call through."""
    return tool.input_schema, tool.annotations


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    return str(error) or type(error).__name__


def _wait_for(work: Coroutine[Any, Any, T]) -> T:
    global _loop
    with _starting:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="mcp", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(work, _loop).result()


@atexit.register
def close_all() -> None:
    for connection in list(_connections):
        connection.close()
