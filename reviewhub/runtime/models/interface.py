"""What the runtime sends to a model and what it expects back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from reviewhub.runtime.basics.usage import Usage

DEFAULT_MODEL = "claude-sonnet-5-6"

Block = dict[str, Any]
Message = dict[str, Any]


@dataclass(frozen=True)
class Prompt:
    """One request. `messages` is the transcript as the model gets it, and must not be changed."""

    agent: str  # the agent or graph that is asking; for a subgraph, its own name
    model: str
    messages: Sequence[Message]
    system: str | None = None
    tools: Sequence[dict[str, Any]] = ()
    schema: dict[str, Any] | None = None  # the reply's text must be JSON of this shape
    compact: bool = False  # asks for a summary of the transcript instead of a turn
    options: Mapping[str, Any] = field(default_factory=dict)  # the author's `model_options`
    client: Any = None  # the author's own client from the Anthropic SDK


@dataclass(frozen=True)
class Reply:
    """A response as it came. The runtime, not the client, acts on `stop_reason`."""

    content: list[Block]
    stop_reason: str | None
    usage: Usage = field(default_factory=Usage)
    explanation: str = ""  # the API's own words on a refusal


class Model(Protocol):
    def __call__(self, prompt: Prompt, on_text: Callable[[str], None], /) -> Reply:
        """Answer once, passing each piece of text to `on_text`. Never retries or sleeps."""


class ModelError(Exception):
    """The model could not answer, and asking again would not help."""

    _so_far: Reply | None = None  # what had arrived by then, which has to be paid for


class TooLong(ModelError):
    """The request is more than the model or the API can take."""


class ThinkingRefused(ModelError):
    """A thinking block was sent back after something before it had changed."""


class SchemaRefused(ModelError):
    """The API cannot enforce the schema of the reply."""


class ModelBusy(ModelError):
    """The model could not answer now. `retry_after` is the server's advice, in seconds."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RateLimited(ModelBusy):
    """The model is up, and has been asked too often."""


class Deferred(RateLimited):
    """The request was not sent, because other threads have met the rate limit."""


class Models(Protocol):
    """Where a thread gets its model from, and where the text of a reply goes as it streams in."""

    default: str  # the name of the model for an agent that names none

    def answer(self, prompt: Prompt, on_text: Callable[[str], None], /) -> Reply: ...

    def on_text(self, text: str, offset: int, node: str, call: str) -> None:
        """`call` is the place of the call in the ledger, or empty if the text is not for people."""


def text_block(text: str) -> Block:
    return {"type": "text", "text": text}
