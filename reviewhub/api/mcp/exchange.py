"""One HTTP request to a toolbox, answered by the official MCP package.

Nothing is kept between requests, so any web process can take any of them. Clients from before
2026 open a session; they are given an id for it, which names their grants and their requests.
"""

import asyncio
import json
import time
import uuid
from contextlib import suppress
from dataclasses import replace
from typing import Any

from django.core.handlers.asgi import ASGIRequest
from django.db import InterfaceError, OperationalError
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError

from reviewhub.accounts.models import User
from reviewhub.api.live.watcher import in_worker, watcher
from reviewhub.api.mcp import replies
from reviewhub.cli import VERSION
from reviewhub.core.sockets import AsgiScope, Receive, Send, read_body
from reviewhub.integrations.outside import access
from reviewhub.integrations.toolboxes import calls
from reviewhub.integrations.toolboxes.models import ToolboxRequest
from reviewhub.refusals import Refusal
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.definitions.loader import Offered

PROGRESS_SECONDS = 10.0
_SESSION = "Mcp-Session-Id"
_OUTAGE = (OperationalError, InterfaceError)


class Exchange:
    def __init__(self, request: ASGIRequest, program: User, toolbox: Offered, wait: float) -> None:
        self.http, self.deadline = request, time.monotonic() + wait
        session = request.headers.get("ReviewHub-Session") or request.headers.get(_SESSION, "")
        self.client = calls.Client(program, toolbox, session)
        self._unanswered: asyncio.Task[tuple[ToolboxRequest, bool]] | None = None
        self._client_left = asyncio.Event()

    async def serve(self, scope: AsgiScope, receive: Receive, send: Send) -> None:
        if scope["method"] == "DELETE":
            await in_worker(calls.end_session, self.client)
            await send({"type": "http.response.start", "status": 204, "headers": []})
            return await send({"type": "http.response.body"})
        body = await read_body(receive)
        match _parsed(body):
            case {"method": "initialize"}:
                send = _naming_a_session(send)
            case {"method": "notifications/cancelled", "params": {"requestId": id}}:
                await in_worker(calls.cancel, self.client, self._id_in_session(id))
        answering = asyncio.ensure_future(self._answer(scope, body, send))
        leaving = asyncio.ensure_future(receive())  # the only message left is http.disconnect
        try:
            await asyncio.wait([answering, leaving], return_when=asyncio.FIRST_COMPLETED)
            if leaving.done():
                self._client_left.set()
            await answering
        finally:
            answering.cancel()
            leaving.cancel()
        # Not reached if this process is stopping: the client will send its call again.
        if self._unanswered:
            with suppress(Refusal, *_OUTAGE):
                sent, _ = await self._unanswered
                await in_worker(calls.hang_up, sent, self.client.program.actor)

    async def _answer(self, scope: AsgiScope, body: bytes, send: Send) -> None:
        unread = [{"type": "http.request", "body": body}]

        async def receive() -> dict[str, Any]:
            if unread:
                return unread.pop()
            await self._client_left.wait()
            return {"type": "http.disconnect"}

        toolbox = self.client.toolbox
        server = Server(
            toolbox.name,
            version=VERSION,
            instructions=replies.INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        # daphne has already limited the size of the body.
        manager = StreamableHTTPSessionManager(
            server, stateless=True, max_request_body_size=len(body) + 1
        )
        async with manager.run():
            await manager.handle_request(scope, receive, send)  # type: ignore[arg-type]

    async def _list_tools(self, context: Any, params: Any) -> types.ListToolsResult:
        return replies.listing(self.client.toolbox.target)

    async def _call_tool(
        self, context: Any, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in (tools := self.client.toolbox.target._tools):
            message = f"There is no tool {params.name[:128]!r}. {suggest(params.name, tools)}"
            raise MCPError(types.INVALID_PARAMS, message)
        client = replace(self.client, name=_name_of_client(context))
        asked = (
            client,
            params.name,
            params.arguments or {},
            self._id_in_session(context.request_id),
        )
        try:
            await watcher.start()
            watcher.require_room(client.program)
            # Shielded, so that a client that leaves at once still has its call withdrawn.
            self._unanswered = asyncio.ensure_future(in_worker(calls.begin, *asked))
            sent, is_repeat = await asyncio.shield(self._unanswered)
            return await self._wait_for(sent, is_repeat, context)
        except Refusal as refusal:
            return replies.error(refusal.message)
        except _OUTAGE:
            self._unanswered = None
            return replies.error(replies.OUTAGE)

    async def _wait_for(
        self, sent: ToolboxRequest, is_repeat: bool, context: Any
    ) -> types.CallToolResult:
        began = last_told = time.monotonic()
        with watcher.watching(self.client.program, sent.call.thread.public_id) as watch:
            status = ""
            while now := await in_worker(self._look, sent):
                if now != status or time.monotonic() - last_told >= PROGRESS_SECONDS:
                    status, last_told = now, time.monotonic()
                    await context.session.report_progress(last_told - began, None, status)
                if (left := self.deadline - time.monotonic()) <= 0:
                    self._unanswered = None
                    await in_worker(calls.come_back_later, sent)
                    return replies.not_yet(status)
                await watch.wait(min(left, last_told + PROGRESS_SECONDS - time.monotonic()))
        result = await in_worker(replies.result_of, sent.call, is_repeat)
        if not self._client_left.is_set():
            # Before it is sent, or the client's next call with these arguments could get it again.
            self._unanswered = None
            await in_worker(calls.collect, sent)
        return result

    def _look(self, sent: ToolboxRequest) -> str:
        """What the call is waiting for. Empty once it has ended."""
        access.program(self.http)  # its token may have been revoked meanwhile
        calls.keep_waiting(sent)
        return replies.status_of(sent.call)

    def _id_in_session(self, request_id: Any) -> Any:
        """Outside a session, two clients with one token would use the same ids."""
        session = self.http.headers.get(_SESSION)
        return [session, request_id] if session else None


def _parsed(body: bytes) -> Any:
    with suppress(ValueError, RecursionError):  # the MCP package will say what is wrong with it
        return json.loads(body)
    return None


def _naming_a_session(send: Send) -> Send:
    async def with_header(message: dict[str, Any]) -> None:
        if message.get("status") == 200:
            header = (_SESSION.lower().encode(), uuid.uuid4().hex.encode())
            message = {**message, "headers": [*message["headers"], header]}
        await send(message)

    return with_header


def _name_of_client(context: Any) -> str:
    """Clients from before 2026 say it only as they open a session."""
    about = context.session.client_params
    return codec.column_text(about.client_info.name)[:100] if about else ""
