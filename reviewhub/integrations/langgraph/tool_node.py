"""Puts every call that a ToolNode makes in a hosted graph through the gate.

LangGraph has no hook that the host of a compiled graph can set, so the node's innermost method is
wrapped. There the arguments are final, whatever middleware did. Outside a hosted run it is inert.
"""

import asyncio
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any

from langchain_core.messages import ToolMessage
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand
from langgraph.prebuilt import ToolNode
from langgraph.types import Interrupt

from reviewhub.integrations.langgraph import messages
from reviewhub.integrations.langgraph.calls import HostedCall, path_for
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import Pause, describe
from reviewhub.runtime.execution import attempts
from reviewhub.runtime.models import transcript

if TYPE_CHECKING:
    from reviewhub.integrations.langgraph.host import Host

HELD = "reviewhub-held"  # the id of the interrupt that stops a task at a call that must wait

hosting: ContextVar["Host | None"] = ContextVar("reviewhub_langgraph", default=None)


@cache
def install() -> None:
    plain, plain_async = ToolNode._execute_tool_sync, ToolNode._execute_tool_async

    def execute(node: ToolNode, request: Any, input_type: Any, config: Any) -> Any:
        if (host := hosting.get()) is None or request.tool is None:
            return plain(node, request, input_type, config)
        passage = Passage(host, request, config)
        if host.relay.call(passage.begin):
            try:
                passage.output = plain(node, passage.request, input_type, config)
            except BaseException as error:
                passage.error = error
            host.relay.call(passage.end)
        return passage.ending()

    async def execute_async(node: ToolNode, request: Any, input_type: Any, config: Any) -> Any:
        if (host := hosting.get()) is None or request.tool is None:
            return await plain_async(node, request, input_type, config)
        passage = Passage(host, request, config)
        if await asyncio.to_thread(host.relay.call, passage.begin):
            try:
                passage.output = await plain_async(node, passage.request, input_type, config)
            except BaseException as error:
                passage.error = error
            host.relay.call(passage.end)  # not awaited, or a cancellation could lose the result
        return passage.ending()

    ToolNode._execute_tool_sync = execute  # type: ignore[assignment,method-assign]
    ToolNode._execute_tool_async = execute_async  # type: ignore[assignment,method-assign]


@contextmanager
def guarded(host: "Host") -> Iterator[None]:
    install()
    token = hosting.set(host)
    try:
        yield
    finally:
        hosting.reset(token)


class Passage:
    """One call's way past the gate. `begin` and `end` run on the runner's thread."""

    def __init__(self, host: "Host", request: Any, config: Any) -> None:
        self.host, self.request = host, request
        self.namespace: str = config.get("configurable", {}).get("checkpoint_ns", "")
        self.node: str = config.get("metadata", {}).get("langgraph_node", "")
        self.edited_here = False
        self.output: Any = None
        self.error: BaseException | None = None

    def begin(self) -> bool:
        """True if the tool is to run. If not, its output or error stands in for it."""
        host, asked = self.host, self.request.tool_call
        level = host.mirror.around(self.namespace)
        name, arguments = asked["name"], codec.clean(asked["args"])
        ref = codec.clean(asked["id"]) or codec.digest(name, arguments).hex()
        path = path_for(ref)
        started = path not in level.calls and host.asking.hand_over(level, path, name, arguments)
        old = level.calls.get(path)
        kept = {k: v for k, v in (old.notes if old else {}).items() if k in ("allows", "schema")}
        scope, notes = level.scope(host.run, self.node), {**kept, "ref": ref}
        again = bool(old and old.status == "failed" and old.attempts)
        if old and again and not (old.request or "allows" in notes):
            # It asked nobody, so the graph's own retries may repeat it.
            old.status, old.finished_after, again = "paused", None, False
        self.hosted = HostedCall(scope, path, name, arguments, self.request.tool, notes)
        call = self.hosted.call
        if again:
            self.hosted.doubt()
        try:
            started = started or self.hosted.start()
        except Pause:
            call.notes["held"] = True
            host.run.save(call)
            self.error = GraphInterrupt([Interrupt(None, HELD)])
        host.run.flush()
        if started and "given" in call.notes:
            # Of an edit that reached the graph as an answer, the graph tells the model itself.
            self.edited_here = self.hosted._validated(arguments) != call.arguments
            self.request = self.request.override(tool_call={**asked, "args": call.arguments})
        elif call.finished:
            self._recall()
        return started

    def _recall(self) -> None:
        call = self.hosted.call
        if "output" in call.notes:
            encoding, data, raised = call.notes["output"]
            self.output = self.host.saver.serde.loads_typed((encoding, b64decode(data)))
            self.error = ParentCommand(self.output) if raised else None
        else:
            block = transcript.result_block({"id": self.request.tool_call["id"]}, call)
            self.output = messages.result_message(block, call.name)

    def end(self) -> None:
        error, hosted = self.error, self.hosted
        if isinstance(error, ParentCommand):
            self._returned(error.args[0])
        elif isinstance(error, GraphBubbleUp):
            hosted.conclude({"paused": True})
        elif isinstance(error, Exception):
            hosted.conclude({"error": attempts.storable(describe(error))})
        elif error is None:
            self._returned(self.output)
        else:
            hosted.call.notes["doubt"] = "It was cut short while it was running."
            self.host.run.save(hosted.call)
        self.host.run.flush()

    def _returned(self, output: Any) -> None:
        result, notes = output, self.hosted.call.notes
        if isinstance(output, ToolMessage):
            result = output.content
            if output.status == "error":
                self.hosted.conclude({"error": attempts.storable(output.text)})
                return
            if self.edited_here:
                told = codec.encode(self.hosted.call.arguments)
                output.content = f"A reviewer edited this call. It ran with {told}\n\n{output.text}"
        result = attempts.storable(result)
        self.hosted.conclude({"result": result})
        if getattr(output, "content", None) != result or output.artifact is not None:
            encoding, data = self.host.saver.serde.dumps_typed(output)
            notes["output"] = [encoding, b64encode(data).decode(), self.error is not None]

    def ending(self) -> Any:
        if self.error:
            raise self.error
        return self.output
