"""Follows the calls of a hosted graph's chat models: their text, their tokens and their faults."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.outputs import LLMResult

from reviewhub.integrations.langgraph.checkpoint_copies import CheckpointCopier
from reviewhub.integrations.langgraph.runner_thread import RunnerThread
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.models import transcript
from reviewhub.runtime.models.hangup import Hangup
from reviewhub.runtime.models.interface import ModelError
from reviewhub.runtime.models.prices import priced
from reviewhub.runtime.models.streaming import MaskedStream
from reviewhub.runtime.storage.records import HOSTED_REPLY, Call

# LangChain's names for providers, where the price list has another.
_PROVIDERS: dict[str | None, str] = {
    "bedrock": "aws",
    "bedrock_converse": "aws",
    "google_genai": "google",
    "google_vertexai": "google",
}
_NOT_STREAMED = {"nostream", "langsmith:nostream"}  # LangGraph's tags for that
_CUT_SHORT = {"max_tokens", "length", "model_context_window_exceeded"}


@dataclass
class _Reply:
    """One whose text people are to see."""

    checkpoint: int
    path: str
    stream: MaskedStream | None  # None while another reply is streaming, since texts would mix


class ModelWatcher(BaseCallbackHandler):
    raise_error = True

    def __init__(self, copier: CheckpointCopier, runner_thread: RunnerThread) -> None:
        self.copier, self.work, self.runner_thread = copier, copier.work, runner_thread
        self._replies: dict[UUID, _Reply] = {}

    def on_chat_model_start(self, *_: Any, run_id: UUID, **about: Any) -> None:
        metadata = about.get("metadata") or {}
        is_data = "ls_structured_output_format" in (about.get("options") or {})
        is_summary = metadata.get("lc_source") == "summarization"
        if not (is_data or is_summary or _NOT_STREAMED.intersection(about.get("tags") or ())):
            self.runner_thread.call(lambda: self._begin(run_id, metadata))

    def _begin(self, run_id: UUID, metadata: dict[str, Any]) -> None:
        head = self.copier.around(metadata.get("langgraph_checkpoint_ns", "")).frame.head
        node, path = head.prefix + metadata.get("langgraph_node", ""), f"model.{run_id.hex}"

        def send(text: str, offset: int) -> None:
            self.work.models.on_text(text, offset, node, f"{head.id}/{path}")

        is_taken = any(each.stream for each in list(self._replies.values()))
        stream = None if is_taken else MaskedStream(self.work.thread.secrets, send)
        self._replies[run_id] = _Reply(head.id, path, stream)

    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **_: Any) -> None:
        Hangup.current().check()
        if (reply := self._replies.get(run_id)) and reply.stream:
            message = getattr(chunk, "message", None)
            reply.stream.add(message.text if message else token if isinstance(token, str) else "")

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._replies.pop(run_id, None)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        reply = self._replies.pop(run_id, None)
        for choices in filter(None, response.generations):
            if isinstance(message := getattr(choices[0], "message", None), AIMessage):
                self.runner_thread.call(self._recording(message, reply))
                _refuse_a_cut_call(message)
                _give_unique_ids(message)

    def _recording(self, message: AIMessage, reply: _Reply | None) -> Callable[[], None]:
        usage, text = _usage_of(message), codec.clean_text(str(message.text))
        if reply and reply.stream:
            reply.stream.finish()

        def record() -> None:
            self.work.thread.usage += usage
            if reply and text:  # event streams read it there, if they missed a piece
                call = Call(reply.checkpoint, reply.path, "model", HOSTED_REPLY, {}, attempts=1)
                call.usage = usage
                self.work.finish(call, "done", text)

        return record


def _usage_of(message: AIMessage) -> Usage:
    if not (used := message.usage_metadata):
        return Usage()
    cache: Any = used.get("input_token_details", {})
    cached = (cache.get(name) or 0 for name in ("cache_read", "cache_creation"))
    usage = Usage(used["input_tokens"], used["output_tokens"], *cached)
    about = message.response_metadata
    model, provider = about.get("model_name") or about.get("model"), about.get("model_provider")
    return priced(usage, str(model), _PROVIDERS.get(provider, provider)) if model else usage


def _refuse_a_cut_call(message: AIMessage) -> None:
    """LangChain completes the JSON of a call that broke off, and would run it half written."""
    about = message.response_metadata
    why = str(about.get("stop_reason") or about.get("finish_reason")).lower()
    if why in _CUT_SHORT and (message.tool_calls or message.invalid_tool_calls):
        raise ModelError(
            f"The model's reply was cut short ({why}) inside a tool call, so no call was made. "
            "Raise the model's limit on tokens, and retry."
        )


def _give_unique_ids(message: AIMessage) -> None:
    """Of two calls with one id, the graph could not tell which result is whose."""
    content = message.content if isinstance(message.content, list) else []
    blocks = [
        b for b in content if isinstance(b, dict) and b.get("type") in ("tool_use", "tool_call")
    ]
    listings: Any = (message.tool_calls, blocks)  # the content may repeat the calls
    for calls in listings:
        taken: set[str] = set()
        for call in calls:
            if call.get("id"):
                call["id"] = transcript.unused_id(call["id"], taken)
