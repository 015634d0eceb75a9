"""The hooks that most agents need. Each function adds its own to the agent or graph it is given.

hooks.compaction(agent, 100_000)
hooks.token_budget(agent, 500_000)
hooks.cost_budget(agent, 2.50)
hooks.turn_limit(agent, 20)
hooks.result_cache(agent, [search])
"""

import hashlib
import json
import math
import time
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from reviewhub.runtime.basics.errors import DefinitionError, Stop
from reviewhub.runtime.basics.usage import money
from reviewhub.runtime.definitions.context import Context
from reviewhub.runtime.definitions.graph import Graph
from reviewhub.runtime.definitions.tools import Tool
from reviewhub.runtime.execution.asking import confirm

__all__ = ["compaction", "cost_budget", "result_cache", "token_budget", "turn_limit"]

_State = Mapping[str, Any]
_TURN = "turn"  # the name of an agent's own model call, as opposed to `llm`
_WRAP_UP = (
    "This is your last turn. Call no more tools. "
    "Give your best answer now, and say what is left undone."
)


def turn_limit(agent: Graph, turns: int, *, message: str = _WRAP_UP) -> None:
    """Tell the model to wrap up on its last turn, and stop the thread if it calls a tool anyway."""
    _check("turn_limit", agent, turns)

    def turn_limit(state: _State, ctx: Context) -> dict[str, Any] | None:
        if ctx.call.name != _TURN or ctx.turn < turns:
            return None
        if ctx.turn > turns:
            raise Stop(f"It reached its limit of {turns} turns.")
        return {"messages": [{"role": "user", "content": message}]}

    def last_turn(state: _State, ctx: Context) -> None:
        last = ctx.call.name == _TURN and ctx.turn >= turns
        if last and any(block["type"] == "tool_use" for block in ctx.call.result):
            raise Stop(f"It reached its limit of {turns} turns, and did not wrap up when told to.")

    agent.add_hook("before_model", turn_limit).add_hook("after_model", last_turn)


def token_budget(agent: Graph, tokens: int, *, then: Literal["ask", "stop"] = "ask") -> None:
    """Once the thread has used this many tokens, ask a person for as many again, or stop."""
    _check("token_budget", agent, tokens)
    _check_then("token_budget", then)

    def token_budget(state: _State, ctx: Context) -> None:
        key = f"token_budget:{tokens}:{then}:{ctx.thread_id}"  # a fork inherits no yes
        limit, used = ctx.memory.get(key, tokens), ctx.usage.total_tokens
        if used < limit:
            return
        if then == "stop":
            raise Stop(f"It used {used:,} tokens, and its budget is {tokens:,}.")
        # Not `used`: it can grow before a replay, and the details must stay as they were allowed.
        confirm({"budget": f"Its {limit:,} tokens are spent.", "asks for": f"{tokens:,} more."})
        ctx.remember(**{key: used + tokens})

    agent.add_hook("before_model", token_budget)


def cost_budget(agent: Graph, dollars: float, *, then: Literal["ask", "stop"] = "ask") -> None:
    """As `token_budget`, in US dollars. Tokens with no known price also make it ask or stop."""
    _check("cost_budget", agent)
    _check_then("cost_budget", then)
    if type(dollars) not in (int, float) or not 0 < dollars < math.inf:
        raise DefinitionError(f"cost_budget needs an int or a float above 0, not {dollars!r}.")

    def cost_budget(state: _State, ctx: Context) -> None:
        key = f"cost_budget:{dollars}:{then}:{ctx.thread_id}"  # a fork inherits no yes
        limit, unpriced_allowed = ctx.memory.get(key, (dollars, 0))
        spent, unpriced = ctx.usage.priced_cost, ctx.usage.total_tokens - ctx.usage.priced_tokens
        if spent >= limit:
            if then == "stop":
                raise Stop(f"It cost {money(spent)}, and its budget is {money(dollars)}.")
            confirm(
                {"budget": f"Its {money(limit)} is spent.", "asks for": f"{money(dollars)} more."}
            )
            ctx.remember(**{key: [spent + dollars, unpriced]})
        elif unpriced > unpriced_allowed:
            why = (
                "Some of its tokens have no known price, "
                f"so its budget of {money(dollars)} cannot be kept."
            )
            if then == "stop":
                raise Stop(why)
            confirm({"budget": why, "asks for": "Another model call."})
            ctx.remember(**{key: [limit, unpriced]})

    agent.add_hook("before_model", cost_budget)


def compaction(agent: Graph, tokens: int = 100_000) -> None:
    """After a turn of this many tokens, go on from a summary. The stored transcript stays whole."""
    _check("compaction", agent, tokens)

    def measure_context(state: _State, ctx: Context) -> None:
        if ctx.call.name == _TURN and ctx.call.usage.total_tokens >= tokens:
            ctx.remember(**{f"compaction:{ctx.node}": True})

    def compaction(state: _State, ctx: Context) -> None:
        key = f"compaction:{ctx.node}"
        if ctx.call.name == _TURN and ctx.memory.get(key):
            ctx.remember(**{key: False})
            if len(state["messages"]) > 1:  # a sub-agent that is invoked again starts empty
                ctx.compact()

    agent.add_hook("before_model", compaction).add_hook("after_model", measure_context)


def result_cache(agent: Graph, tools: Sequence[Tool], *, seconds: int = 300) -> None:
    """Answer repeated calls of these read-only tools from the thread's earlier results.

    Any call with effects empties the cache, since it may have changed what they would read.
    """
    _check("result_cache", agent, seconds)
    for each in tools:
        if not (isinstance(each, Tool) and each._declared.read_only):
            raise DefinitionError(f"result_cache takes read-only tools, and {each!r} is not one.")
    names = {each.name for each in tools}

    def key(ctx: Context) -> str:
        call = json.dumps([ctx.call.name, ctx.call.arguments], sort_keys=True)
        return f"result_cache:{hashlib.sha256(call.encode()).hexdigest()[:32]}"

    def result_cache(state: _State, ctx: Context) -> None:
        if not ctx.call.read_only:
            ctx.remember(result_cache_emptied=time.time())  # here too: a call can fail part-way
        elif ctx.call.name in names and (kept := (memory := ctx.memory).get(key(ctx))):
            fresh_from = max(memory.get("result_cache_emptied", 0), time.time() - seconds)
            if kept["at"] > fresh_from:
                ctx.call.result = kept["result"]

    def keep_result(state: _State, ctx: Context) -> None:
        if not ctx.call.read_only:
            ctx.remember(result_cache_emptied=time.time())
        elif ctx.call.name in names:
            ctx.remember(**{key(ctx): {"at": time.time(), "result": ctx.call.result}})

    agent.add_hook("before_tool", result_cache).add_hook("after_tool", keep_result)


def _check(hook: str, agent: object, limit: object = 1) -> None:
    if not isinstance(agent, Graph):
        raise DefinitionError(f"{hook} takes the agent first, as in hooks.{hook}(agent, ...).")
    if type(limit) is not int or limit < 1:
        raise DefinitionError(f"{hook} needs a whole number of 1 or more, not {limit!r}.")


def _check_then(hook: str, then: object) -> None:
    if then not in ("ask", "stop"):
        raise DefinitionError(f"{hook}: then must be 'ask' or 'stop', not {then!r}.")
