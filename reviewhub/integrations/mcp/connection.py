"""The way to one MCP server, shared by the runner's threads and opened again when it breaks.

The client is asynchronous and the runtime is not, so connections live on a loop of their own.
"""

import asyncio
import atexit
import threading
import weakref
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from mcp import types
from mcp.shared.exceptions import MCPError

from reviewhub.integrations.mcp.links import CONNECT_SECONDS, Link, SentCall, Transport
from reviewhub.runtime.basics.errors import ToolError, UnknownOutcome

T = TypeVar("T")

# The server turned the request away. After any other error the tool may have begun its work.
_NOT_STARTED = {
    types.INVALID_PARAMS,
    types.METHOD_NOT_FOUND,
    types.HEADER_MISMATCH,
    types.MISSING_REQUIRED_CLIENT_CAPABILITY,
    types.UNSUPPORTED_PROTOCOL_VERSION,
    types.URL_ELICITATION_REQUIRED,
}
_LONGEST_HOLD = 24 * 3600  # seconds, of a call whose question nobody answers
_LONGEST_BETWEEN_TRIES = 30.0

_connections: "weakref.WeakSet[Connection]" = weakref.WeakSet()
_starting = threading.Lock()
_loop: asyncio.AbstractEventLoop | None = None


@dataclass(frozen=True)
class Listing:
    tools: list[types.Tool]
    malformed: dict[str, str]  # why each of the others cannot be used, by its name


@dataclass(frozen=True)
class AskedMeanwhile:
    """The server has put a question, and holds the call open for the answer."""

    question: types.ElicitRequestFormParams | types.ElicitRequestURLParams


Reply = types.CallToolResult | types.InputRequiredResult | AskedMeanwhile


class Connection:
    def __init__(self, label: str, transport: Transport) -> None:
        self.label, self._transport = label, transport
        self.last_listing: Listing | None = None
        self._link: Link | None = None
        self._links: weakref.WeakSet[Link] = weakref.WeakSet()  # with those that are retired
        self._held: dict[str, SentCall] = {}  # by the key of the hub's own call
        self._changing = asyncio.Lock()
        _connections.add(self)

    def list_once(self) -> Listing:
        """What the server offers now. Raises ToolError if it cannot be reached."""
        self.last_listing = _start(self._list_once()).result()
        return self.last_listing

    def set_when_reached(self, event: threading.Event) -> None:
        """Keep trying the server, for as long as anything holds the event."""
        _start(self._try_until_reached(weakref.ref(event)))

    def call(
        self, key: str, tool: types.Tool, arguments: dict[str, Any], seconds: float, **more: Any
    ) -> Reply:
        return _start(self._call(key, tool, arguments, seconds, more)).result()

    def answer(self, key: str, answer: types.ElicitResult, seconds: float) -> Reply:
        """Go on with a call that ended in `AskedMeanwhile`."""
        return _start(self._answer(key, answer, seconds)).result()

    def close(self) -> None:
        """Ends the server's process, if there is one. The next call connects again."""
        self._link = None
        for link in list(self._links):
            _start(link.close()).result()

    async def _list_once(self) -> Listing:
        """On a link of its own: the web process has no use for a server that stays up."""
        link = Link()
        try:
            await link.open(self._transport)
            async with asyncio.timeout(CONNECT_SECONDS):
                return Listing(await link.tools(), link.malformed)
        except Exception as error:
            raise self._unreachable(error) from error
        finally:
            await link.close()

    async def _try_until_reached(self, wanted: "weakref.ref[threading.Event]") -> None:
        delay = 1.0
        while await asyncio.sleep(delay, True) and wanted():
            with suppress(ToolError):
                await self._list_once()
                if event := wanted():
                    event.set()
                return
            delay = min(2 * delay, _LONGEST_BETWEEN_TRIES)

    async def _call(
        self, key: str, tool: types.Tool, arguments: dict[str, Any], seconds: float, more: Any
    ) -> Reply:
        # Listing first tells a server that died while idle from one that dies during the call.
        link, offered = await self._reach()
        now = next((each for each in offered if each.name == tool.name), None)
        if now is None or _schema_and_hints(now) != _schema_and_hints(tool):
            raise ToolError(
                f"The MCP server {self.label} has changed or removed {tool.name} since it was "
                "loaded, so it was not called. Restart the hub to load it again."
            )
        return await self._reply_to(key, link.send(tool.name, arguments, **more), seconds)

    async def _answer(self, key: str, answer: types.ElicitResult, seconds: float) -> Reply:
        sent = self._held.pop(key, None)
        if sent is None or sent.answer is None:
            raise UnknownOutcome(
                f"The MCP server {self.label} asked its question on a connection that this runner "
                "does not have, so it never got the answer"
            )
        if not sent.answer.done():  # the server may have stopped waiting
            sent.answer.set_result(answer)
        sent.answer = None
        try:
            return await self._reply_to(key, sent, seconds)
        except ToolError as refusal:
            # The server asked a question, so the tool had started and may have had effects.
            raise UnknownOutcome(str(refusal)) from refusal

    async def _reply_to(self, key: str, sent: SentCall, seconds: float) -> Reply:
        asked = asyncio.create_task(sent.questions.get())
        try:
            async with asyncio.timeout(seconds):
                await asyncio.wait([sent.reply, asked], return_when=asyncio.FIRST_COMPLETED)
            if sent.reply.done():
                reply: Reply = sent.reply.result()
                return reply
        except Exception as error:
            sent.reply.cancel()
            if isinstance(error, MCPError) and error.code in _NOT_STARTED:
                raise ToolError(f"The MCP server refused the call: {_refusal(error)}") from error
            message = f"The MCP server {self.label} gave no result: {cause_of(error)}"
            raise UnknownOutcome(message) from error
        finally:
            asked.cancel()
        question, sent.answer = asked.result()
        self._held[key] = sent
        asyncio.get_running_loop().call_later(_LONGEST_HOLD, self._give_up, key, sent.answer)
        return AskedMeanwhile(question)

    def _give_up(self, key: str, answer: asyncio.Future[Any]) -> None:
        if (sent := self._held.get(key)) and sent.answer is answer:
            del self._held[key]
            if not answer.done():
                answer.set_result(types.ElicitResult(action="cancel"))

    async def _reach(self) -> tuple[Link, list[types.Tool]]:
        link = None
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                link = await self._connect()
                # The same link is tried twice: a new one would lose what the server remembers.
                for _ in range(2):
                    with suppress(Exception):
                        return link, await link.tools()
                link.retire()
                link = await self._connect()
                return link, await link.tools()
        except Exception as error:
            if link and not link.calls:  # a server may be too busy with a call to list
                link.retire()
            raise self._unreachable(error) from error

    async def _connect(self) -> Link:
        async with self._changing:
            if self._link is None or self._link.is_retired:
                self._links.add(link := Link())
                await link.open(self._transport)
                self._link = link
            return self._link

    def _unreachable(self, error: BaseException) -> ToolError:
        return ToolError(f"The MCP server {self.label} could not be reached: {cause_of(error)}")


def _schema_and_hints(tool: types.Tool) -> object:
    """What the gate relied on when it let the call through."""
    return tool.input_schema, tool.annotations


def _refusal(error: MCPError) -> str:
    """With the pages that the server wants someone to visit first, if that is the reason."""
    visits = error.data.get("elicitations") if isinstance(error.data, dict) else None
    pages = [each for each in visits if isinstance(each, dict)] if type(visits) is list else []
    return " ".join([str(error), *(f"{each.get('message')} {each.get('url')}" for each in pages)])


def innermost(error: BaseException) -> BaseException:
    return innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def cause_of(error: BaseException) -> str:
    error = innermost(error)
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    return str(error) or type(error).__name__


def _start(work: Coroutine[Any, Any, T]) -> Future[T]:
    global _loop
    with _starting:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="mcp", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(work, _loop)


@atexit.register
def close_all() -> None:
    for connection in list(_connections):
        connection.close()
