"""What the trail says of the values that people give a thread: input, context, changes and signals.

An event can never be masked afterwards, and a value is known to be a secret argument only once a
tool takes it, which may be many follow-ups later. So if any tool of the agent has a secret
parameter, the trail gets only the shape of what was given. The thread's own page shows the rest.
"""

from typing import Any

from django.conf import settings

from reviewhub.runner.engines import engine_for
from reviewhub.runtime.basics import codec, limits, media, obvious_secrets
from reviewhub.runtime.basics.secrets import MASK, Secrets
from reviewhub.runtime.definitions.agent import Agent
from reviewhub.runtime.definitions.loader import NATIVE, Offered
from reviewhub.runtime.definitions.tools import Tool
from reviewhub.threads.models import Thread
from reviewhub.threads.store import ThreadStore

WITHHELD = "The values are hidden, since a tool of this agent could take one as a secret argument."


def for_trail(
    agent: Offered | None,
    store: ThreadStore,
    values: dict[str, Any],
    most: int = limits.TRAIL_CHARACTERS,
) -> dict[str, Any]:
    """Each of the values masked and then cut, with a note if they are withheld.

    With no agent, as while its file is broken, nobody can tell what its tools take.
    """
    secrets = store.thread.secrets  # with any that these values brought
    if agent and not engine_for(agent).takes_secrets(agent, store.thread.context):
        return _masked(secrets, values, most)
    return {**_masked(secrets, _shape(values), most), "withheld": WITHHELD}


def call_for_trail(thread: Thread, tool: Tool | None, call: dict[str, Any]) -> dict[str, Any]:
    """A toolbox's thread is one call, whose secrets are known from the start."""
    arguments = call["arguments"]
    if tool and tool._declared.secret:  # a misspelt name may be that of a secret
        known = tool._parameters.names
        arguments = {name: v if name in known else _shape(v) for name, v in arguments.items()}
    values = {"input": {"tool": call["tool"], "arguments": arguments}, "context": thread.context}
    return _masked(thread.secrets, values, limits.TRAIL_CHARACTERS)


def model_of(agent: Offered, store: ThreadStore) -> str | None:
    """An agent's model, or the default of a graph's `llm`. None if the author's code chooses."""
    target = agent.target
    if not isinstance(target, Agent):
        return str(settings.REVIEWHUB_MODEL) if agent.engine == NATIVE else None
    frozen = store.definition(agent.name, target._definition(settings.REVIEWHUB_MODEL))
    return None if callable(target._model) else str(frozen["model"])


def _masked(secrets: Secrets, values: dict[str, Any], most: int) -> dict[str, Any]:
    masked = {name: obvious_secrets.mask(secrets.mask(value)) for name, value in values.items()}
    return {name: codec.shorten(value, most) for name, value in masked.items()}


def _shape(value: Any) -> Any:
    """Its keys and files, with a mask for each text and number."""
    if media.is_reference(value) or value is None or isinstance(value, bool):
        return value
    if isinstance(value, dict):
        return {key: _shape(item) for key, item in value.items()}
    return [_shape(item) for item in value] if isinstance(value, list) else MASK
