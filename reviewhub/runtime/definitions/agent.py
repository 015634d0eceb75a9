"""`Agent`: a graph of two nodes, `model` and `tools`. `execution.agent_loop` runs them."""

import operator
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypedDict

from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.definitions.graph import END, START, Graph, Node
from reviewhub.runtime.definitions.tools import Tool
from reviewhub.runtime.models import media_blocks, transcript
from reviewhub.runtime.models.interface import Block, Message, Model
from reviewhub.runtime.models.options import check_client, checked_options
from reviewhub.runtime.models.trimming import RESULT_CHARACTERS
from reviewhub.runtime.storage.notes import Writes
from reviewhub.runtime.storage.state import StateSchema


class _Transcript(TypedDict):
    messages: Annotated[list[dict[str, Any]], operator.add]


class Agent(Graph):
    """Calls the model, runs the tools that it asks for, and repeats until it answers."""

    _after_tools: tuple[str, ...] = ("model",)

    def __init__(
        self,
        name: str,
        *,
        instructions: str,
        tools: Iterable[Tool] = (),
        state: type | None = None,
        defaults: Mapping[str, Any] | None = None,
        model: str | Model | None = None,
        max_turns: int = 50,
        concurrency: int = 1,
        model_options: Mapping[str, Any] | None = None,
        client: Any = None,
        max_result_characters: int = RESULT_CHARACTERS,
    ) -> None:
        for option, count in (
            ("concurrency", concurrency),
            ("max_turns", max_turns),
            ("max_result_characters", max_result_characters),
        ):
            if type(count) is not int or count < 1:
                raise DefinitionError(f"In {name}: {option} must be 1 or more, not {count!r}.")
        super().__init__(name, state, defaults=defaults, max_steps=2 * max_turns)
        if not isinstance(instructions, str):
            raise DefinitionError(f"In {name}: instructions must be text.")
        if not (model is None or isinstance(model, str) or callable(model)):
            raise DefinitionError(f"In {name}: model must be a model's name, not {model!r}.")
        if callable(model) and client is not None:
            raise DefinitionError(f"In {name}: with a client, model must be a model's name.")
        self._instructions = instructions
        self._max_result_characters = max_result_characters
        self._model = model
        self._concurrency = concurrency
        self._tools: dict[str, Tool] = {}
        for each in tools:
            if not isinstance(each, Tool):
                what = getattr(each, "__name__", repr(each))
                raise DefinitionError(f"In {name}: {what} is not a tool. Decorate it with @tool.")
            if self._tools.setdefault(each.name, each) is not each:
                raise DefinitionError(f"In {name}: two tools are named {each.name}.")
        try:
            check_client(client)
            self._client, self._model_options = client, checked_options(model_options, self._tools)
        except DefinitionError as error:
            raise DefinitionError(f"In {name}: {error}") from None
        self._schema = StateSchema.read(_Transcript, None).over(self._schema)
        self._nodes = {"model": Node(builtin="model"), "tools": Node(builtin="tools")}
        self.add_edge(START, "model").add_edge("tools", "model")
        self.add_conditional_edges("model", lambda s: next_after(s["messages"]), ["tools", END])

    def _input(self, input: Any) -> Writes:
        content = media_blocks.user_content(input, f"The input of the agent {self.name}")
        return {"messages": [{"role": "user", "content": content}]}

    def _check_writes(self, writes: list[Writes]) -> None:
        for write in writes:
            transcript.check_messages(write.get("messages", []))

    def _limit_message(self) -> str:
        return f"{self.name} reached its limit of {self._max_steps // 2} turns (max_turns)."

    def _definition(self, default_model: str) -> dict[str, Any]:
        """What a thread freezes: all that its thinking blocks and its cache are bound to."""
        server_tools = self._model_options.get("tools")
        return {
            "model": self._model if isinstance(self._model, str) else default_model,
            "system": self._instructions,
            "tools": [each._definition() for each in self._tools.values()],
            **({"server_tools": server_tools} if server_tools else {}),
        }

    def _learn_secrets(self, secrets: Secrets, blocks: list[Block]) -> None:
        for use in blocks:
            if use["type"] == "tool_use" and use["name"] in self._tools:
                self._tools[use["name"]]._learn_secrets(secrets, use["input"])


def next_after(messages: list[Message]) -> list[str]:
    """Where an agent goes from this transcript."""
    if transcript.open_calls(messages):
        return ["tools"]
    return ["model"] if messages and messages[-1]["role"] == "user" else []
