"""What the scripted model answers to the `llm` calls of `mail`, `announce` and `research`.

Each of their prompts is an instruction, a blank line and the material. The instruction's first
word picks the answer, which is cut from the material.
"""

import json
import re

from reviewhub.demo.scripts.play import say, text_of
from reviewhub.runtime.models.interface import Block, Prompt

_CANNOT_REWRITE = "[The demo's script can only shorten a text, so it added your notes instead.]\n\n"
_CANNOT_FOCUS = (
    "The demo's script cannot follow a question or a direction. It quotes each document."
)
_SHORTER = r"(?i):\W*(please )?(make it |keep it |be )?(much |more )?(short|brief|concise|cut)\w*"
_SHORTER += r"( it)?( down)?\W*(please\W*)?$"


def answer(prompt: Prompt) -> list[Block]:
    instruction, _, material = text_of(prompt.messages[-1]["content"]).partition("\n\n")
    material = material.removeprefix(_CANNOT_REWRITE)
    sentences = _sentences(material) or ["There was nothing to work from."]
    match instruction.split(" ")[0]:
        case "Summarize":
            return say(" ".join(sentences[:2]))
        case "Announce":
            return say(f"News for the team: {' '.join(sentences)}")
        case "Rewrite" if re.search(_SHORTER, instruction):
            return say(sentences[0])
        case "Rewrite":
            return say(f"{_CANNOT_REWRITE}{material}\n\nP.S. {instruction.partition(': ')[2]}")
        case "Skim":
            return say(sentences[0])
        case "Propose":
            sources = re.findall(r"^- (?:.*/)?([^/:]+)\.\w+:", material, re.MULTILINE)
            directions = [f"Look closer at {source}" for source in dict.fromkeys(sources)]
            return say(json.dumps({"directions": [*directions[:3], "Cover everything"]}))
        case "Study":
            return say(" ".join(sentences[1:3] or sentences))
        case "Report":
            direction = instruction.rpartition("Focus: ")[2]
            return say(f"# Findings\n\nDirection: {direction}\n\n{_CANNOT_FOCUS}\n\n{material}")
    return say("The demo has no script for this prompt. Set ANTHROPIC_API_KEY to use Claude.")


def _sentences(text: str) -> list[str]:
    prose = re.sub(r"^#.*$", "", text, flags=re.MULTILINE)
    parts = re.split(r"(?<=[.!?])\s+|(?<=。)", " ".join(prose.split()))
    return [part for part in parts if part]
