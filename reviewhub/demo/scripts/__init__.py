"""A scripted stand-in for Claude, which drives agents in demo mode.

It matches keywords and understands nothing. Each answer depends on the prompt alone, so it
survives restarts and forks as a real model does.
"""

import re
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from reviewhub.demo.scripts import ops, travel, typed_calls, writing
from reviewhub.demo.scripts.play import replay
from reviewhub.runtime.models.interface import Block, ModelError, Prompt, Reply

if TYPE_CHECKING:
    from reviewhub.runtime.definitions.loader import Offered

SECONDS_PER_WORD = 0.015

_SCRIPTS: dict[str, Callable[[Prompt], list[Block]]] = {
    "ops": lambda prompt: replay(ops.script, prompt),
    "travel": lambda prompt: replay(travel.script, prompt),
    **dict.fromkeys(("mail", "announce", "review", "research"), writing.answer),
}


def has_script(offered: "Offered") -> bool:
    """True of the bundled agents, and of any `Agent` with tools that could not run with no key."""
    from reviewhub.runtime.definitions.agent import Agent  # here, so that commands start quickly

    if offered.name in _SCRIPTS:
        return True
    agent = offered.target
    if not isinstance(agent, Agent) or not agent._tools:
        return False
    return agent._client is None and not callable(agent._model)


def scripted_model(prompt: Prompt, on_text: Callable[[str], None], /) -> Reply:
    if prompt.compact or not (prompt.agent in _SCRIPTS or prompt.tools):
        raise ModelError(f"The demo has no script for {prompt.agent}. Set ANTHROPIC_API_KEY.")
    if prompt.agent in _SCRIPTS:
        content = _SCRIPTS[prompt.agent](prompt)
    else:
        content = replay(partial(typed_calls.script, prompt.tools), prompt)
    for block in content:
        for count, word in enumerate(re.findall(r"\s+|\S+\s*", block.get("text", ""))):
            on_text(word)
            if count < 100:  # slow enough to see it stream, and never a long wait
                time.sleep(SECONDS_PER_WORD)
    calls = any(block["type"] == "tool_use" for block in content)
    return Reply(content, "tool_use" if calls else "end_turn")
