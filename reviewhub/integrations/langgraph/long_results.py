"""Cuts a tool's long result in what a hosted graph's model is sent. The state keeps all of it.

No callback can change a prompt, so the method by which chat models read their input is wrapped.
Outside a hosted run it does as before.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.prompt_values import ChatPromptValue

from reviewhub.runtime.models.trimming import RESULT_CHARACTERS, cut_text

_in_force: ContextVar[bool] = ContextVar("reviewhub_cut_long_results", default=False)


@contextmanager
def cut_for_models() -> Iterator[None]:
    _wrap()
    token = _in_force.set(True)
    try:
        yield
    finally:
        _in_force.reset(token)


@cache
def _wrap() -> None:
    plain = BaseChatModel._convert_input

    def convert(model: BaseChatModel, model_input: Any) -> Any:
        prompt = plain(model, model_input)
        if not (_in_force.get() and any(map(_is_too_long, prompt.to_messages()))):
            return prompt
        return ChatPromptValue(messages=[_shortened(each) for each in prompt.to_messages()])

    BaseChatModel._convert_input = convert  # type: ignore[assignment,method-assign]


def _is_too_long(message: BaseMessage) -> bool:
    return isinstance(message, ToolMessage) and len(message.text) > RESULT_CHARACTERS


def _shortened(message: BaseMessage) -> BaseMessage:
    if not _is_too_long(message):
        return message
    content: Any = cut_text(str(message.text), RESULT_CHARACTERS)
    blocks = message.content if isinstance(message.content, list) else []
    if files := [each for each in blocks if isinstance(each, dict) and each.get("type") != "text"]:
        content = [{"type": "text", "text": content}, *files]
    return message.model_copy(update={"content": content})
