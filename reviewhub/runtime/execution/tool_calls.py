"""A tool call's way through the gate, from the arguments given to a result in the ledger."""

from dataclasses import replace
from typing import Any

from reviewhub.refusals import Refusal
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import RUNNER, Actor
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.errors import Denied, Failure, Pause, Stop, ToolError
from reviewhub.runtime.definitions.context import CallInfo, Context
from reviewhub.runtime.definitions.parameters import in_fixed_order
from reviewhub.runtime.definitions.tools import Tool
from reviewhub.runtime.execution import attempts, ledger
from reviewhub.runtime.execution.caller import Scope, fingerprint
from reviewhub.runtime.execution.cards import approval_card, preview_details, unknown_card
from reviewhub.runtime.execution.hooks import HookFailed, fire
from reviewhub.runtime.gate.cards import Request
from reviewhub.runtime.gate.judge import Proposal, Ruling, Verdict, judge
from reviewhub.runtime.storage.records import Call

_HALT_RECHECK = 30.0  # lifting a halt wakes the thread; this is for a wake-up that crosses the park
_CRASHES = 3  # a call that may repeat still asks, if it keeps taking its runner down
_SAME_KEY = "An earlier call with the same key may have taken effect."


def call_from_code(parent: Scope, path: str, tool: Tool, given: dict[str, Any]) -> Any:
    tool_call = ToolCall(parent, path, tool, given)
    return ledger.result_of(tool_call.settle(), tool_call.cause)


class ToolCall:
    """Each status has one method, which moves the call on or raises Pause."""

    def __init__(
        self, parent: Scope, path: str, tool: Tool, given: Any, ref: str = "", reason: str = ""
    ) -> None:
        self.parent, self.run, self.tool = parent, parent.run, tool
        self.cause: BaseException | None = None
        self.problem = ""
        self._doubted = False  # an earlier call with its key may have taken effect
        try:
            given = given if ref else in_fixed_order(codec.clean(given), given)
            self.asked = self._validated(given)
            # A default such as a new UUID differs on every replay, so it cannot identify the call.
            steady = self.asked == given or self.asked == tool._parameters.validate(given)
            identity = self.asked if steady else given
        except Refusal as refusal:
            self.asked, identity, self.problem = {}, {}, refusal.message
        self.call = parent.entry(path, "tool", tool.name, identity, ref)
        self.scope = parent.child(path, self.call)
        self.scope.about = {"risk": tool._declared.risk, "agent_reason": reason}
        self.scope.updates = list(self.call.notes.get("updates", ()))

    def _validated(self, arguments: Any) -> dict[str, Any]:
        if not isinstance(arguments, dict):
            raise Refusal("The arguments must be an object.")
        self.tool._learn_secrets(self.run.thread.secrets, arguments)
        codec.check_input(arguments, "The arguments")
        valid = self.tool._parameters.validate(arguments)
        self.tool._learn_secrets(self.run.thread.secrets, valid)
        return valid

    def settle(self) -> Call:
        call = self.call
        while not call.finished:
            try:
                getattr(self, f"_when_{call.status}")()
            except Denied as denial:
                self._deny(denial)
        if "stop" in call.notes:
            raise Stop(call.notes["stop"])
        self.parent.updates.extend(call.notes.get("updates", ()))
        return call

    def _when_new(self) -> None:
        if self.problem:
            self._fail(self.problem, RUNNER)
        elif self._prepare(self.asked):
            self._gate()

    def _prepare(self, arguments: dict[str, Any], tag: str = "") -> bool:
        """Let hooks have their say on the arguments. False if that finished the call."""
        call = self.call
        info = CallInfo(call.name, arguments, read_only=self.tool._declared.read_only)

        def check(_: Context) -> None:
            info.arguments = self._validated(codec.clean(info.arguments))
            self._adopt(info.arguments)

        self._adopt(arguments)
        self.scope = replace(self.scope, updates=[], _seen=None)
        try:
            hooks = fire("before_tool", self.scope, call=info, check=check, tag=tag)
            cache = next((hook for hook, _ in hooks if info._replaced), None)
        except HookFailed as failure:
            self.cause = failure
            self._fail(f"{failure}. The call was not run.", failure.hook.actor)
            return False
        attempts.keep_updates(call, self.scope)
        if cache:
            self._reuse(attempts.storable(info.result), cache.actor)
        return cache is None

    def _adopt(self, arguments: dict[str, Any]) -> None:
        """Make these the call's arguments, on a later hook's card too. A replay still finds it."""
        call = self.call
        asked = call.notes.get("asked") or fingerprint(call)
        call.arguments = codec.copy(arguments)
        if fingerprint(call) != asked:
            call.notes["asked"] = asked

    def _when_waiting(self) -> None:
        call, request = self.call, self._request()
        if self._reuse_keyed():
            return
        if request.status == "pending":
            raise Pause
        if request.status in ("denied", "expired"):
            ledger.deny(self.run, call, ledger.refusal(request))
        elif request.status == "answered":
            earlier = {c.id: c for c in self.run.store.repeats(self._effect())}
            self._take_over(earlier[call.notes["offered"]], request.author or RUNNER)
        elif request.edited is not None:
            self._edited(request, request.edited)
        elif request.status == "cancelled":
            self._gate()
        elif request.author and request.author.kind == "person" and self._details_changed():
            self._gate(note="What this call would do has changed since it was allowed.")
        else:
            self._gate(request.author)

    def _details_changed(self) -> bool:
        details = preview_details(self.scope, self.tool, self.call)
        return bool(codec.digest(details).hex() != self.call.notes["shown"])

    def _edited(self, request: Request, edited: dict[str, Any]) -> None:
        try:
            arguments = self._validated(edited)
        except Refusal as refusal:
            self._gate(note=f"The last edit could not be used. {refusal.message}")
            return
        if not self._prepare(arguments, tag=f".{request.id[:8]}"):
            return
        self.call.notes["edited"] = [
            name for name, value in self.call.arguments.items() if value != self.asked.get(name)
        ]
        ruling = self._standing_ruling()
        if codec.digest(arguments) != codec.digest(self.call.arguments):
            self._gate(note="A hook changed the edited arguments.")
        elif request.status == "allowed" and _meets(request, ruling):
            self._gate(request.author)
        else:
            self._gate(note="The arguments were edited, and need approval as they now stand.")

    def _when_paused(self) -> None:
        call = self.call
        if "retry_at" in call.notes:
            self.scope.wait_until(
                call.notes["retry_at"], f"{call.name} failed and will be retried."
            )
        if self._reuse_keyed():
            return
        asked = [c.request.status for c in self._inside() if c.status == "waiting" and c.request]
        if asked == ["pending"] and call.notes.get("blocked"):
            raise Pause  # woken for another call's sake: entering the body would gain nothing
        self._gate(call.author)

    def _when_running(self) -> None:
        """An attempt is open, and whoever ran it is gone or has given up on it."""
        call = self.call
        doubt = call.notes.pop("doubt", "")
        if not doubt and call.late and call.late["attempt"] == call.attempts:
            attempts.conclude(self.scope, self.tool, call, call.late)
            return
        call.notes["crashes"] = call.notes.get("crashes", 0) + (not doubt)
        if self.tool._declared.may_repeat and call.notes["crashes"] < _CRASHES:
            call.status = "paused"
        else:
            self._ask_outcome(doubt or "The runner stopped while this call was running.")

    def _ask_outcome(self, why: str) -> None:
        self.call.status, self.call.notes["why"] = "unknown", why
        ruling = self._standing_ruling()
        card = unknown_card(self.scope, self.call, why)
        self.run.report(Action.CALL_UNKNOWN, self.call, RUNNER, reason=why)
        self.run.ask(self.call, card, ruling if ruling and ruling.effect == "ask" else None)
        self.run.flush()

    def _when_unknown(self) -> None:
        call, request = self.call, self._request()
        if request.status == "pending":
            raise Pause
        if request.status == "cancelled":
            self._ask_outcome(call.notes["why"])
        elif request.status == "allowed":
            self._gate(request.author)
        elif request.status == "answered":
            call.author = request.author
            self.run.finish(call, "done", request.answer)
        else:
            reason = f"It may or may not have taken effect, and was given up. {request.reason}"
            ledger.deny(self.run, call, Denied(reason.strip(), _by=request.author))

    def _when_returned(self) -> None:
        call = self.call
        info = CallInfo(call.name, call.arguments, read_only=self.tool._declared.read_only)
        info._result = codec.copy(call.result)
        try:
            hooks = [hook for hook, _ in fire("after_tool", self.scope, call=info)]
        except HookFailed as failure:
            # Passing the result on could leak what the hook is there to remove.
            raise Failure(str(failure)) from failure
        except Denied as denial:
            reason = f"The call ran, and its result was withheld. {denial.reason}".strip()
            raise Denied(reason, _by=denial._by) from None
        attempts.keep_updates(call, self.scope)
        self.run.finish(call, "done", attempts.storable(info.result) if hooks else call.result)

    def _gate(self, allowed_by: Actor | None = None, note: str = "") -> None:
        """Deny the call, ask about it or run it. The verdict commits with what it leads to."""
        call, run = self.call, self.run
        if self._reuse_keyed():
            return
        proposal = self.tool._proposal(call.arguments, run.thread.family)
        ask = call.notes.get("ask", False) or self._doubted
        if self._doubted:
            proposal, note = replace(proposal, scope=""), f"{note} {_SAME_KEY}".strip()
        details: dict[str, Any] | None = None
        if proposal.asks and not (allowed_by or self.tool._preview):
            details = {}
        while True:
            with run.writing():
                verdict = judge(
                    proposal, run.gate.standing(proposal), allowed_by=allowed_by, ask=ask
                )
                repeats = [] if proposal.read_only else run.store.repeats(self._effect())
                unseen = any(c.id not in call.notes.get("repeats", ()) for c in repeats)
                if verdict.effect == "deny":
                    self._deny(Denied(verdict.reason, _by=verdict.author))
                    return
                if verdict.effect == "ask" or unseen or (repeats and not allowed_by):
                    if details is not None:
                        self._ask(proposal, verdict, details, repeats, note)
                        return
                elif verdict.effect == "allow":
                    call.effect = None if proposal.read_only else self._effect()
                    attempts.begin(self.scope, self.tool, call, verdict.author or RUNNER)
                    break
            if verdict.effect == "hold" and not unseen:
                raise Pause(verdict.reason, until=run.store.now() + _HALT_RECHECK)
            details = preview_details(self.scope, self.tool, call)  # never inside a transaction
        self.cause = attempts.enter(self.scope, self.tool, call)

    def _ask(
        self,
        proposal: Proposal,
        verdict: Verdict,
        details: dict[str, Any],
        repeats: list[Call],
        note: str,
    ) -> None:
        call = self.call
        earlier = max(repeats, key=lambda c: (c.status == "done", c.id), default=None)
        call.status = "waiting"
        call.notes |= {"ask": True, "shown": codec.digest(details).hex()}
        if earlier:
            call.notes |= {"repeats": [c.id for c in repeats], "offered": earlier.id}
        card = approval_card(self.scope, self.tool, proposal, verdict, details, earlier, note)
        self.run.ask(call, card, verdict.ruling)

    def _reuse_keyed(self) -> bool:
        call, names = self.call, self.tool._declared.key
        if not names:
            return False
        values = [call.arguments.get(name) for name in names]
        call.key = codec.digest(self.run.thread.family, call.name, values)
        self.run.flush()
        first = self.run.store.keyed(call.key)
        if first is None or first.id == call.id:
            return False
        if first.status != "done":
            if first.finished:  # given up, or its result withheld: only a person can tell
                self._doubted = not call.attempts
                return False
            if not self._can_wait_for(first):
                raise Denied(_SAME_KEY, _by=RUNNER)
            raise Pause
        for each in (call, *self._inside()):
            self.run.withdraw(each, "An earlier call with the same key has a result.")
        self._reuse(first.result, Actor("tool", call.name, f"the key of {call.name}"), first)
        return True

    def _can_wait_for(self, other: Call) -> bool:
        """Whether another call will get on without this one, and is not left behind."""
        if other.checkpoint != self.call.checkpoint or self.call.path.startswith(f"{other.path}/"):
            return False
        calls = self.scope.step.calls.values()
        return not any(c.finished and other.path.startswith(f"{c.path}/") for c in calls)

    def _take_over(self, earlier: Call, author: Actor) -> None:
        self.scope.updates = list(earlier.notes.get("updates", ()))
        attempts.keep_updates(self.call, self.scope)
        self._reuse(earlier.result, author, earlier)

    def _reuse(self, result: Any, author: Actor, earlier: Call | None = None) -> None:
        ruling = self._standing_ruling()
        if ruling and ruling.effect == "deny":
            raise Denied(ruling.reason, _by=ruling.author)
        call = self.call
        call.author, call.effect = author, None
        source = {"earlier_call": str(earlier.id)} if earlier else {}
        self.run.report(Action.CALL_REUSED, call, author, arguments=call.arguments, **source)
        self.run.finish(call, "done", result)

    def _deny(self, denial: Denied) -> None:
        call = self.call
        ledger.deny(self.run, call, denial)
        detail = {"arguments": call.arguments, "reason": denial.reason}
        self.run.report(Action.CALL_DENIED, call, denial._by or RUNNER, **detail)

    def _fail(self, message: str, author: Actor) -> None:
        self.call.author = author
        message = codec.clean_text(message)
        self.run.report(Action.CALL_FAILED, self.call, author, error=message, ran=False)
        self.run.finish(self.call, "failed", message)

    def _standing_ruling(self) -> Ruling | None:
        proposal = self.tool._proposal(self.call.arguments, self.run.thread.family)
        return self.run.gate.standing(proposal).ruling

    def _inside(self) -> list[Call]:
        calls = self.scope.step.calls.items()
        return [call for path, call in calls if path.startswith(f"{self.call.path}/")]

    def _effect(self) -> bytes:
        return codec.digest(self.run.thread.family, self.call.name, self.call.arguments)

    def _request(self) -> Request:
        if self.call.request is None:
            raise ToolError("The request for this call is gone.")
        return self.call.request


def _meets(request: Request, ruling: Ruling | None) -> bool:
    """Whether one person's yes to an edit is all that the rules ask of the edited call."""
    if ruling is None or ruling.effect != "ask":
        return True
    terms = ruling.terms
    reasoned = bool(request.reason) or not terms.reason
    return terms.approvals == 1 and terms.role in ("", request.terms.role) and reasoned
