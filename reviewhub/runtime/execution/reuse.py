"""The ways in which a tool call gets a result without running its body."""

from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import RUNNER, Actor
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.definitions.tools import Tool
from reviewhub.runtime.execution.caller import Caller
from reviewhub.runtime.execution.work import ThreadWork
from reviewhub.runtime.gate.judge import Deny, judge
from reviewhub.runtime.storage.records import Call

SAME_KEY = "An earlier call with the same key may have taken effect."


def supply(
    work: ThreadWork,
    tool: Tool,
    call: Call,
    result: Any,
    author: Actor,
    earlier: Call | None = None,
) -> None:
    """Finish the call with this result. A deny rule holds here too, though nothing runs."""
    policy = work.desk.policy()
    proposal = tool._proposal(call.arguments, work.thread.grants_key, policy.place)
    verdict = judge(proposal, policy)
    if isinstance(verdict, Deny):
        raise work.denial(verdict.reason, verdict.author)
    call.author, call.effect = author, None
    source = {"earlier_call": str(earlier.id)} if earlier else {}
    work.report(
        Action.CALL_REUSED, call, author, arguments=call.arguments, risk=proposal.risk, **source
    )
    work.finish(call, "done", result)


def from_other_branch(
    caller: Caller, tool: Tool, call: Call, effect: bytes, author: Actor | None
) -> None:
    """A person chose the result that the same call had on another branch of the thread."""
    earlier = {each.id: each for each in caller.work.store.repeats(effect)}[call.notes.offered_call]
    call.notes.updates = earlier.notes.updates
    supply(caller.work, tool, call, earlier.result, author or RUNNER, earlier)


def by_key(caller: Caller, tool: Tool, call: Call) -> bool:
    """Give the call the result of an earlier one with the same `key`. False if there is none.

    If that one is still under way, this one waits for it.
    """
    work, names = caller.work, tool._declared.key
    if not names:
        return False
    arguments = tool._parameters.with_unset_fields(call.arguments)
    call.key = codec.digest(work.thread.family, call.name, [arguments.get(n) for n in names])
    work.flush()
    first = work.store.keyed(call.key)
    if first is None or first.id == call.id or first.status in ("denied", "cancelled"):
        return False
    if first.status != "done":
        if not _can_wait_for(caller, call, first):
            raise work.denial(SAME_KEY, RUNNER)
        if first.id in work.running_call_ids and not caller.repeatable:
            # A pause would run the tool around this call again, and that tool has effects.
            if not work.wait_for_call(first.id, inside=_ids_around(caller)):
                raise work.denial(SAME_KEY, RUNNER)
            return by_key(caller, tool, call)
        raise work.pause(call, kind="same_key")
    for each in (call, *caller.calls_inside(call)):
        work.withdraw(each, "An earlier call with the same key has a result.")
    author = Actor("tool", call.name, f"the key of {call.name}")
    supply(work, tool, call, first.result, author, first)
    return True


def key_in_doubt(work: ThreadWork, call: Call) -> Call | None:
    """An earlier call with the same key that was given up, or had its result withheld."""
    first = work.store.keyed(call.key) if call.key and not call.attempts else None
    return first if first and first.status in ("denied", "cancelled") else None


def _can_wait_for(caller: Caller, call: Call, other: Call) -> bool:
    """Whether the other call can finish while this one waits, and has not been left behind."""
    if other.id in caller.work.running_call_ids:
        return other.id not in _ids_around(caller)  # then it is on another branch
    if other.checkpoint != call.checkpoint or call.path.startswith(f"{other.path}/"):
        return False
    calls = caller.step.calls.values()
    return not any(each.finished and other.path.startswith(f"{each.path}/") for each in calls)


def _ids_around(caller: Caller) -> set[int]:
    """The ids of the tool calls that this code is part of."""
    return {each.call.id for each in caller.self_and_ancestors() if each.call}
