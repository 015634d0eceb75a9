"""A scripted stand-in for Claude, which drives the bundled agents in demo mode.

It matches keywords and understands nothing. Each answer depends on the prompt alone, so it
survives restarts and forks as a real model does.
"""

import re
import time
from collections.abc import Callable

from reviewhub.demo.scripts import ops, travel, writing
from reviewhub.demo.scripts.play import replay
from reviewhub.runtime.models.interface import Block, Model, ModelError, Prompt, Reply

SECONDS_PER_WORD = 0.015

_SCRIPTS: dict[str, Callable[[Prompt], list[Block]]] = {
    "ops": lambda prompt: replay(ops.script, prompt),
    "travel": lambda prompt: replay(travel.script, prompt),
    **dict.fromkeys(("mail", "announce", "review", "research"), writing.answer),
}


def script_for(agent_name: str) -> Model | None:
    """The scripted model for a bundled agent, or None for any other agent."""
    return _scripted if agent_name in _SCRIPTS else None


def _scripted(prompt: Prompt, on_text: Callable[[str], None], /) -> Reply:
    if prompt.agent not in _SCRIPTS or prompt.compact:
        raise ModelError(f"The demo has no script for {prompt.agent}. Set ANTHROPIC_API_KEY.")
    content = _SCRIPTS[prompt.agent](prompt)
    for block in content:
        for count, word in enumerate(re.findall(r"\s+|\S+\s*", block.get("text", ""))):
            on_text(word)
            if count < 100:  # slow enough to see it stream, and never a long wait
                time.sleep(SECONDS_PER_WORD)
    calls = any(block["type"] == "tool_use" for block in content)
    return Reply(content, "tool_use" if calls else "end_turn")
