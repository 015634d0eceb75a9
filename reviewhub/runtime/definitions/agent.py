"""`Agent`: a graph of two nodes, `model` and `tools`."""

import operator
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypedDict

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import RUNNER
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.errors import DefinitionError, Failure, Pause, StateError
from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.definitions.graph import END, START, Graph, Node
from reviewhub.runtime.definitions.tools import Tool
from reviewhub.runtime.execution.caller import Scope
from reviewhub.runtime.execution.model_calls import call_model, exchange
from reviewhub.runtime.execution.tool_calls import ToolCall
from reviewhub.runtime.models import transcript
from reviewhub.runtime.models.interface import Block, Message, Model, Prompt
from reviewhub.runtime.storage.records import Call, Writes
from reviewhub.runtime.storage.state import StateSchema


class _Transcript(TypedDict):
    messages: Annotated[list[dict[str, Any]], operator.add]


class Agent(Graph):
    """Calls the model, runs the tools that it asks for, and repeats until it answers."""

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
    ) -> None:
        if type(max_turns) is not int or max_turns < 1:
            raise DefinitionError(f"In {name}: max_turns must be 1 or more, not {max_turns!r}.")
        super().__init__(name, state, defaults=defaults, max_steps=2 * max_turns)
        if not isinstance(instructions, str):
            raise DefinitionError(f"In {name}: instructions must be text.")
        if not (model is None or isinstance(model, str) or callable(model)):
            raise DefinitionError(f"In {name}: model must be a model's name, not {model!r}.")
        self._instructions = instructions
        self._model = model
        self._tools: dict[str, Tool] = {}
        for each in tools:
            if not isinstance(each, Tool):
                what = getattr(each, "__name__", repr(each))
                raise DefinitionError(f"In {name}: {what} is not a tool. Decorate it with @tool.")
            if self._tools.setdefault(each.name, each) is not each:
                raise DefinitionError(f"In {name}: two tools are named {each.name}.")
        self._schema = StateSchema.read(_Transcript, None).over(self._schema)
        self._nodes = {"model": Node(builtin=self._think), "tools": Node(builtin=self._act)}
        self.add_edge(START, "model").add_edge("tools", "model")
        self.add_conditional_edges("model", lambda s: next_after(s["messages"]), ["tools", END])

    def _input(self, input: Any) -> Writes:
        if not isinstance(input, str) or not input.strip():
            raise Invalid(f"{self.name} is an agent, so its input must be text, and not blank.")
        codec.check_input(input, "The input")
        return {"messages": [{"role": "user", "content": input}]}

    def _check_writes(self, writes: list[Writes]) -> None:
        for write in writes:
            transcript.check_messages(write.get("messages", []))

    def _limit_message(self) -> str:
        return f"{self.name} reached its limit of {self._max_steps // 2} turns (max_turns)."

    def _definition(self, default_model: str) -> dict[str, Any]:
        return {
            "model": self._model if isinstance(self._model, str) else default_model,
            "system": self._instructions,
            "tools": [each._definition() for each in self._tools.values()],
        }

    def _frozen(self, scope: Scope) -> dict[str, Any]:
        return scope.run.store.definition(self.name, self._definition(scope.run.models.default))

    def _prompt(self, scope: Scope) -> tuple[Prompt, Model | None]:
        frozen = self._frozen(scope)
        system = frozen["system"] if frozen["system"].strip() else None
        prompt = Prompt(
            self.name, frozen["model"], scope.state["messages"], system, frozen["tools"]
        )
        return prompt, self._model if callable(self._model) else None

    def _learn_secrets(self, secrets: Secrets, blocks: list[Block]) -> None:
        for use in blocks:
            if use["type"] == "tool_use" and use["name"] in self._tools:
                self._tools[use["name"]]._learn_secrets(secrets, use["input"])

    def _think(self, scope: Scope) -> list[str]:
        def answer(inner: Scope, call: Call, _: dict[str, Any]) -> list[Block]:
            prompt, client = self._prompt(inner)
            call.notes["messages"] = len(prompt.messages)
            blocks: list[Block] = exchange(inner, call, prompt, client)
            self._learn_secrets(scope.run.thread.secrets, blocks)
            return blocks

        def as_writes(blocks: list[Block]) -> Writes:
            return {"messages": [{"role": "assistant", "content": blocks}]} if blocks else {}

        call = scope.entry("0", "model", "turn", {})
        blocks = call_model(scope, call, answer, shape=_as_blocks, as_writes=as_writes)
        return next_after(scope.state["messages"]) if blocks else []

    def _act(self, scope: Scope) -> list[str]:
        rewritten = any("messages" in write for write in scope.updates)
        turn = scope.state["messages"] if rewritten else scope.step.frame.last_turn()
        uses = transcript.open_calls(turn)
        said = (transcript.blocks_of(m) for m in reversed(turn) if m["role"] == "assistant")
        reason = transcript.text_of(next(said, []))
        calls = self._settle(scope, uses, reason)
        if results := [transcript.result_block(use, calls[i]) for i, use in enumerate(uses)]:
            # Ahead of any message that a hook or tool wrote: results must come first.
            scope.updates.insert(0, {"messages": [{"role": "user", "content": results}]})
        return ["model"]

    def _settle(self, scope: Scope, uses: list[Block], reason: str) -> dict[int, Call]:
        """Take each call as far as it will go, and pause if any is left unfinished."""
        calls: dict[int, Call] = {}
        pauses: dict[int, Pause] = {}

        def finish_order(index: int) -> float:
            call = scope.step.calls.get(str(index))
            return float(call.notes.get("order", 0)) if call and call.finished else float("inf")

        # Finished calls replay first, so that writes apply in the order in which they were made.
        todo = sorted(range(len(uses)), key=finish_order)
        while todo:
            index = todo.pop(0)
            try:
                call = self._call(scope, str(index), uses[index], reason)
            except Pause as pause:
                pauses[index] = pause
                continue
            if calls and call.notes.get("order") != len(calls) and "updates" in call.notes:
                call.notes["order"] = len(calls)
                scope.run.save(call)
            calls[index] = call
            pauses.pop(index, None)
            # A waiting call with the same key now has its result, and need not ask any more.
            twins = (i for i in pauses if call.key and scope.step.calls[str(i)].key == call.key)
            todo += [each for each in twins if each not in todo]
        if pauses:
            raise Pause.of(list(pauses.values()))
        return calls

    def _call(self, scope: Scope, path: str, use: Block, reason: str) -> Call:
        name = use["name"]
        if name in self._tools:
            return ToolCall(
                scope, path, self._tools[name], use["input"], use["id"], reason
            ).settle()
        call = scope.step.calls.get(path)
        if call and call.finished:
            return call
        if any(each["name"] == name for each in self._frozen(scope)["tools"]):
            raise Failure(
                f"The tool {name!r} is no longer among the tools of {self.name}. "
                "Put it back and retry, or cancel the thread."
            )
        call = scope.entry(path, "tool", codec.column_text(name)[:128], {}, use["id"])
        message = f"There is no tool {name!r}. {suggest(name, self._tools)}"
        scope.run.report(Action.CALL_FAILED, call, RUNNER, error=message, ran=False)
        scope.run.finish(call, "failed", message)
        return call


def next_after(messages: list[Message]) -> list[str]:
    """Where an agent goes from this transcript."""
    if transcript.open_calls(messages):
        return ["tools"]
    return ["model"] if messages and messages[-1]["role"] == "user" else []


def _as_blocks(result: Any) -> list[Block]:
    message = {"role": "assistant", "content": codec.clean(result)}
    try:
        transcript.check_messages([message])
    except StateError as error:
        raise StateError(f"ctx.call.result is not a reply. {error}") from None
    return transcript.usable(transcript.blocks_of(message), with_calls=True)
