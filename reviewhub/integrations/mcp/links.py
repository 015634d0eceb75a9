"""One open session with an MCP server: a process that the hub started, or an HTTP client."""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from pydantic import ValidationError

from reviewhub.runtime.basics.schemas import problems_in

Transport = Callable[[], AbstractAsyncContextManager[Any]]

CONNECT_SECONDS = 30.0
_MOST_PAGES = 100
_LARGEST_REPLY = 64 * 2**20  # bytes. The client's own limit is less than one picture can take


def over_stdio(parameters: StdioServerParameters) -> Transport:
    return lambda: stdio_client(parameters, errlog=sys.__stderr__ or sys.stderr)


def over_http(url: str, headers: dict[str, str], **options: Any) -> Transport:
    @asynccontextmanager
    async def transport() -> AsyncIterator[Any]:
        timeout = httpx2.Timeout(CONNECT_SECONDS, read=None)  # each call has its own limit
        async with (
            httpx2.AsyncClient(headers=headers, timeout=timeout, **options) as http,
            streamable_http_client(
                url,
                http_client=http,
                max_sse_event_size=_LARGEST_REPLY,
                keep_open_on_network_error=True,
            ) as pair,
        ):
            yield pair

    return transport


@dataclass(eq=False)
class SentCall:
    """A call that the server has yet to answer. Before 2026, it could ask questions meanwhile."""

    reply: asyncio.Task[Any]
    questions: asyncio.Queue[tuple[Any, asyncio.Future[Any]]] = field(default_factory=asyncio.Queue)
    answer: asyncio.Future[Any] | None = None  # set while a person is being asked


class Link:
    client: Client

    def __init__(self) -> None:
        self.calls: set[SentCall] = set()
        self.malformed: dict[str, str] = {}  # why each such tool is missing from the listing
        self.is_retired = False
        self._has_abandoned_call = False  # which the server may still be working on
        self._leave = asyncio.Event()

    async def open(self, transport: Transport) -> None:
        ready: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._holder = asyncio.create_task(self._hold(transport, ready))
        try:
            await asyncio.shield(ready)
        except asyncio.CancelledError:
            self._holder.cancel()
            raise

    async def _hold(self, transport: Transport, ready: asyncio.Future[None]) -> None:
        """A client must be entered and left by the same task."""
        options: Any = {"elicitation_callback": self._pass_on, "middleware": [self._sift]}
        try:
            async with (
                asyncio.timeout(CONNECT_SECONDS) as limit,
                Client(transport(), cache=None, validate_tool_results=False, **options) as client,
            ):
                limit.reschedule(None)
                self.client = client
                ready.set_result(None)
                await self._leave.wait()
        except Exception as error:
            if not ready.done():  # otherwise the calls in flight report it
                ready.set_exception(error)

    async def tools(self) -> list[types.Tool]:
        tools, cursor = [], None
        for _ in range(_MOST_PAGES):
            page = await self.client.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor):
                return tools
        raise ValueError(f"its list of tools is longer than {_MOST_PAGES} pages")

    def send(self, name: str, arguments: dict[str, Any], **more: Any) -> SentCall:
        request = self.client.session.call_tool(name, arguments, allow_input_required=True, **more)
        sent = SentCall(asyncio.create_task(request))
        self.calls.add(sent)
        sent.reply.add_done_callback(lambda _: self._forget(sent))
        return sent

    def retire(self) -> None:
        """Close it once its calls have ended. They may be other threads', and be going well."""
        self.is_retired = True
        if not self.calls:
            self._leave.set()

    async def close(self) -> None:
        self._leave.set()
        await asyncio.wait([self._holder])

    def _forget(self, sent: SentCall) -> None:
        self.calls.discard(sent)
        self._has_abandoned_call |= sent.reply.cancelled()
        if not sent.reply.cancelled():
            sent.reply.exception()  # or asyncio logs it, if its thread never comes back for it
        if self.is_retired:
            self.retire()

    async def _pass_on(self, context: Any, question: Any) -> Any:
        """The question does not say which call it is about, and must not reach another's team."""
        running = [each for each in self.calls if each.answer is None]
        if self._has_abandoned_call:
            self.retire()  # so that a later call's question can be answered
        if self._has_abandoned_call or len(running) != 1:
            message = "The client cannot tell which of its calls this question is about."
            return types.ErrorData(code=types.INVALID_REQUEST, message=message)
        answer = asyncio.get_running_loop().create_future()
        running[0].questions.put_nowait((question, answer))
        return await answer

    async def _sift(self, message: Any, call_next: Any) -> Any:
        """The client would refuse a whole listing for one tool that is malformed."""
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        return {**result, "tools": [each for each in result["tools"] if self._is_well_formed(each)]}

    def _is_well_formed(self, given: Any) -> bool:
        try:
            schema = types.Tool.model_validate(given).input_schema
        except ValidationError as error:
            name = given.get("name") if isinstance(given, dict) else None
            self.malformed[str(name)] = f"Its description is malformed. {problems_in(error)}"
            return False
        # Servers that put a union at the top often leave the type out.
        given["inputSchema"] = {"type": "object", **schema}
        if given["inputSchema"]["type"] != "object":
            self.malformed[given["name"]] = "Its arguments are not an object."
        return given["inputSchema"]["type"] == "object"
