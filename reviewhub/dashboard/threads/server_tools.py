"""The tools that Anthropic runs within a model's turn. The hub can only record them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from reviewhub.dashboard.threads.calls import NOT_GATED, Line, glance, status_words
from reviewhub.runtime.models.interface import Block
from reviewhub.runtime.models.transcript import SERVER_CALLS, readable


def lines_for(
    blocks: Sequence[Block], mask: Callable[[Any], Any], *, in_ledger: bool
) -> Iterator[Line]:
    """Lines for what the ledger lacks: a hosted graph's calls, or a result that came late."""
    results = {str(block.get("tool_use_id")): block for block in blocks if _is_result(block)}
    for use in (block for block in blocks if block["type"] in SERVER_CALLS):
        result = results.pop(str(use.get("id")), None)
        if in_ledger:
            continue
        arguments = mask(use.get("input"))
        line = Line("", mask(str(use.get("name"))), "search", glance(arguments))
        line.parts.append(("Arguments", arguments))
        yield _finished(line, result, mask)
    for result in results.values():
        name = result["type"].removesuffix("_tool_result")
        yield _finished(Line("", name, "search", "The result of an earlier call"), result, mask)


def _is_result(block: Block) -> bool:
    return bool(block["type"].endswith("_tool_result"))


def _finished(line: Line, result: Block | None, mask: Callable[[Any], Any]) -> Line:
    line.verdict = NOT_GATED
    if result is not None:
        content = mask(readable(result.get("content")))
        failed = result.get("is_error") or (isinstance(content, dict) and "error_code" in content)
        line.status, line.tone = status_words("failed" if failed else "")
        line.parts.append(("Error" if failed else "Result", content))
    return line
