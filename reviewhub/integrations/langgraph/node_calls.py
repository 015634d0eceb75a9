"""A ToolNode's call in a hosted graph: through the gate, into the tool, and into the ledger."""

from base64 import b64decode, b64encode
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand
from langgraph.types import Interrupt

from reviewhub.integrations.langgraph import messages, notes
from reviewhub.integrations.langgraph.arguments import as_received, to_send
from reviewhub.integrations.langgraph.asking import InterruptDesk
from reviewhub.integrations.langgraph.calls import UNSTEADY, HostedCall, entry_for, path_of_use
from reviewhub.integrations.langgraph.runner_thread import RunnerThread
from reviewhub.integrations.langgraph.tool_node import NodeCall
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import RUNNER
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.errors import Pause, describe
from reviewhub.runtime.execution import attempts, ledger
from reviewhub.runtime.models import transcript

HELD = "reviewhub-held"  # the id of the interrupt that stops a task at a call that must wait


class GatedNodeCall(NodeCall):
    def __init__(
        self,
        asking: InterruptDesk,
        runner_thread: RunnerThread,
        serde: SerializerProtocol,
        request: Any,
        config: Any,
    ) -> None:
        super().__init__(request)
        self.asking, self.work, self.runner_thread, self.serde = (
            asking,
            asking.work,
            runner_thread,
            serde,
        )
        self.namespace: str = config.get("configurable", {}).get("checkpoint_ns", "")
        self.node: str = config.get("metadata", {}).get("langgraph_node", "")
        self.edited_here = False

    def begin(self) -> bool:
        return self.runner_thread.call(self._begin)

    def end(self) -> None:
        self.runner_thread.call(self._end)

    def _begin(self) -> bool:
        asked, source = self.request.tool_call, self.request.tool
        level = self.asking.copier.around(self.namespace)
        name, given = asked["name"], codec.clean(asked["args"])
        ref = codec.clean(asked["id"]) or codec.digest(name, given).hex()
        path = path_of_use(level.frame.state, ref, name, given)
        adopted = path not in level.calls and self.asking.adopt_resume(
            level, path, name, as_received(source, given)
        )
        old, caller = level.calls.get(path), level.caller(self.work, self.node)
        failed = old is not None and old.status == "failed" and old.attempts > 0
        if old and failed:  # the graph is trying it again
            old.status, old.finished_after = "paused", None
        call = entry_for(caller, path, name, given, source, ref)
        call.notes.ref = ref  # a call that `adopt_resume` made has no `ref` yet
        if old:
            call.notes.allowed_decisions, call.notes.schema = (
                old.notes.allowed_decisions,
                old.notes.schema,
            )
        # The graph's own retries may repeat a call that asked nobody. Any other may have had
        # effects, so a person is told of that.
        if failed and (call.request or call.notes.allowed_decisions):
            if call is old:
                call.status = "failed"
                ledger.reopen(self.work, call)
            else:
                call.notes.unknown_because = "It was tried with other arguments, and failed."
        self.hosted = HostedCall(caller, call, source)
        try:
            started = self.hosted.admit_again() if adopted else self.hosted.admit()
        except Pause:
            started = False
            call.notes.held = True
            self.work.save(call)
            self.error = GraphInterrupt([Interrupt(None, HELD)])
        started = started and self._send_approved_arguments(given)
        self.work.flush()
        if call.finished:
            self._recall()
            self._add_remarks()
        return started

    def _send_approved_arguments(self, given: dict[str, Any]) -> bool:
        call = self.hosted.call
        sent = to_send(self.request.tool, given, call.arguments)
        if sent is None:
            self.hosted.conclude({"error": f"The tool was not run. {UNSTEADY}"})
        elif sent is not given:
            # Tell the model of the edit, unless the graph got it as an interrupt's answer.
            self.edited_here = call.notes.arguments_before_edit is not None
            self.request = self.request.override(tool_call={**self.request.tool_call, "args": sent})
        return sent is not None

    def _recall(self) -> None:
        """The call has ended before, or without running. The graph gets that ending."""
        call = self.hosted.call
        if call.notes.output:
            encoding, data, raised = call.notes.output
            self.output = self.serde.loads_typed((encoding, b64decode(data)))
            self.error = ParentCommand(self.output) if raised else None
        else:
            block = transcript.result_block({"id": self.request.tool_call["id"]}, call)
            self.output = messages.result_message(block, call.name)

    def _end(self) -> None:
        match self.error:
            case None:
                self._returned(self.output)
            case ParentCommand():
                self._returned(self.error.args[0])
            case GraphBubbleUp():
                self.hosted.conclude({"paused": True})
            case Exception():
                self.hosted.conclude({"error": attempts.storable(describe(self.error))})
            case _:
                attempts.leave_open(
                    self.work, self.hosted.call, "It was cut short while it was running."
                )
        if self.hosted.call.finished and not self._add_remarks():
            why = "The tool gave the graph no message to add it to."
            self.work.report(Action.NOTE_UNDELIVERED, self.hosted.call, RUNNER, reason=why)
        self.work.flush()

    def _add_remarks(self) -> bool:
        """False if there is something to tell the model, and no way to."""
        output = self.error.args[0] if isinstance(self.error, ParentCommand) else self.output
        words = self.hosted.call.with_remarks("")
        return not words or notes.add_to_output(output, self.request.tool_call["id"], words)

    def _returned(self, output: Any) -> None:
        result, call = output, self.hosted.call
        if isinstance(output, ToolMessage):
            result = output.content
            if output.status == "error":
                self.hosted.conclude({"error": attempts.storable(output.text)})
                return
            if self.edited_here:
                told = codec.encode(call.arguments)
                output.content = f"A reviewer edited this call. It ran with {told}\n\n{output.text}"
        result = attempts.storable(result)
        self.hosted.conclude({"result": result})
        if getattr(output, "content", None) != result or output.artifact is not None:
            encoding, data = self.serde.dumps_typed(output)
            call.notes.output = [encoding, b64encode(data).decode(), self.error is not None]
            call.notes.result_is_partial = True
