"""A tool call's way from its arguments, through the gate and its body, to a result in the ledger.

docs/architecture.md has a diagram of the statuses that it goes through.
"""

import inspect
from collections import deque
from dataclasses import replace
from typing import Any

from reviewhub.refusals import Refusal
from reviewhub.runtime.basics import codec, event_loop
from reviewhub.runtime.basics.actors import RUNNER, Actor
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.errors import Denied, Failure, Pause, Stop, describe
from reviewhub.runtime.definitions.call_info import CallInfo
from reviewhub.runtime.definitions.context import Context
from reviewhub.runtime.definitions.tools import Tool
from reviewhub.runtime.definitions.unset_fields import without_untouched
from reviewhub.runtime.execution import (
    attempts,
    cards,
    hung_bodies,
    ledger,
    reuse,
    runaways,
    waiting,
)
from reviewhub.runtime.execution.async_calls import call_now, call_when_awaited
from reviewhub.runtime.execution.bodies import from_body, run_body
from reviewhub.runtime.execution.caller import Caller
from reviewhub.runtime.execution.edit_previews import preview_edits
from reviewhub.runtime.execution.hooks import HookFailed, fire
from reviewhub.runtime.execution.work import NOBODY_TO_ASK
from reviewhub.runtime.gate.approval_cards import complete_card
from reviewhub.runtime.gate.cards import EDITED, Card, Request
from reviewhub.runtime.gate.judge import Ask, Consent, Deny, Hold, Proposal, Start, judge
from reviewhub.runtime.gate.paths import project_of
from reviewhub.runtime.gate.rules.ruling import Ruling
from reviewhub.runtime.storage.records import Call

_CRASHES = 3  # a call that is safe to repeat still asks, if it keeps taking its runner down
_LOG_LINES = 100
_HUNG_RECHECK_SECONDS = 1.0


def call_from_code(tool: Tool, given: dict[str, Any]) -> Any:
    """What `my_tool(...)` does in a node, a tool or a hook."""
    arguments = tool._parameters.from_code(given)

    def make(parent: Caller, path: str) -> Any:
        tool_call = ToolCall.at(parent, path, tool, arguments)
        return ledger.result_of(parent.work, tool_call.run(), tool_call.cause)

    if not (event_loop.is_running() and inspect.iscoroutinefunction(tool.fn)):
        return from_body(tool.name, make)
    return (call_when_awaited if tool._declared.read_only else call_now)(tool.name, make)


class ToolCall:
    """Moves one entry of the ledger on, from whatever status it was left in."""

    def __init__(self, parent: Caller, call: Call, tool: Tool, reason: str = "") -> None:
        self.parent, self.work, self.call, self.tool = parent, parent.work, call, tool
        self.original_arguments = call.arguments  # before any hook or edit
        self.invalid = ""  # why the arguments cannot be used, if they cannot
        self.cause: BaseException | None = None  # what the body or a hook raised
        self.caller = parent.child(call.path, call)
        self.caller.card_fields = {"risk": tool._declared.risk, "agent_reason": reason}
        self.caller.updates = list(call.notes.updates)
        self._card_note = ""  # said on the next card, in place of the gate's own explanation
        self._earlier_request = call.request  # the one that it had before this run, if any

    @classmethod
    def at(
        cls, parent: Caller, path: str, tool: Tool, given: Any, ref: str = "", reason: str = ""
    ) -> "ToolCall":
        """The call at this place in the ledger. `ref` and `reason` are the model's id and words."""
        if old := parent.unchanged_entry(path, tool.name, given, ref):
            return cls(parent, old, tool, reason)
        try:
            asked, invalid = tool._validate(given, parent.thread.secrets), ""
            # A default such as a new UUID differs on every replay, so it cannot identify the call.
            steady = asked == given or asked == tool._parameters.validate(given)
            identity = asked if steady else given
            # 0.1 filled in a model's unset fields. A call that it stored goes on as it was shown.
            if (old := parent.step.calls.get(path)) and not _is_call_with(old, identity):
                first = tool._parameters.as_validated_by_0_1(given)
                if first and _is_call_with(old, first):
                    asked = identity = first
        except Refusal as refusal:
            asked, identity, invalid = {}, {}, refusal.message
        made = cls(parent, parent.entry(path, "tool", tool.name, identity, ref), tool, reason)
        made.original_arguments, made.invalid = asked, invalid
        return made

    def run(self) -> Call:
        """Take the call to its end, or raise Pause. The gate is asked before every attempt."""
        try:
            while self.admit():
                self.work.running_call_ids.add(self.call.id)
                self._enter_body()
        except Pause as pause:
            if self.call.key:
                pause.keys[self.call.key] = self.work.finished_count_by_key[self.call.key]
            raise
        finally:
            self.work.leave_call(self.call)
        if self.call.notes.stop is not None:
            raise Stop(self.call.notes.stop)
        self.parent.updates.extend(self.call.notes.updates)
        return self.call

    def admit(self, *, begin: bool = True) -> bool:
        """True once the body may be entered, with an attempt committed as open if `begin`.

        False if the call has ended instead. Raises Pause if it must wait.
        """
        if self.call.status == "new":
            runaways.check(self.parent)
        while not self.call.finished:
            try:
                if self._catch_up() and self._gate(begin):
                    return True
            except Denied as denial:
                self._deny(denial)
        return False

    def _catch_up(self) -> bool:
        """Deal with what has happened since the call last moved. True if the gate is next."""
        match self.call.status:
            case "new" if self.invalid:
                self._fail(self.invalid, RUNNER)
            case "new":
                return self._run_before_hooks(self.original_arguments)
            case "waiting":
                return not reuse.by_key(self.caller, self.tool, self.call) and self._read_decision()
            case "paused":
                return self._check_pause_is_over()
            case "running":
                self._close_lost_attempt()
            case "unknown":
                return self._read_outcome_decision()
            case "returned":
                self._run_after_hooks()
        return False

    def _gate(self, begin: bool) -> bool:
        """Ask the gate, and commit its verdict with what that leads to. True if it is Start."""
        call, work = self.call, self.work
        if reuse.by_key(self.caller, self.tool, call):
            return False
        # A preview is the author's code, so it runs only if a person has seen it or is about to.
        preview = self._preview() if call.request else None
        if preview and reuse.by_key(self.caller, self.tool, call):
            return False  # another branch took its key while the preview ran
        self.caller.check_siblings()
        if self.tool._declared.timeout and self.caller.repeatable and hung_bodies.is_at_limit():
            # Wait now, or its attempt would begin, fail at once, and use up a person's yes.
            raise work.pause(call, work.store.now() + _HUNG_RECHECK_SECONDS, hung_bodies.AT_LIMIT)
        effect = None if self.tool._declared.read_only else self._effect()
        repeats: list[Call] = []
        while True:
            policy, proposal = work.policy, self._proposal(preview, repeats)
            self.caller.card_fields["risk"] = proposal.risk
            verdict = judge(proposal, policy, self._consent(proposal))
            if isinstance(verdict, Ask) and work.ended:
                verdict = Deny(RUNNER, NOBODY_TO_ASK)
            if isinstance(verdict, Ask) and preview is None:
                preview = self._preview()
            with work.transaction():
                work.policy = work.desk.policy()
                judged = {each.id for each in repeats}
                repeats = work.store.repeats(effect) if effect else []
                if work.policy != policy or {each.id for each in repeats} != judged:
                    continue  # something changed while the gate was judging, so it judges again
                match verdict:
                    case Deny():
                        self._deny(work.denial(verdict.reason, verdict.author))
                    case Ask():
                        self._ask(verdict, proposal, preview or {}, repeats)
                    case Start() if begin:
                        call.effect = effect
                        author, risk = verdict.author, proposal.risk
                        attempts.begin(work, self.tool, call, author, risk, preview or {})
            if isinstance(verdict, Hold):
                self.caller.wait_out_halt(call, verdict.reason)
            return isinstance(verdict, Start)

    def _enter_body(self) -> None:
        """Run the tool's function, and close the attempt by how it ended."""
        call, work, tool = self.call, self.work, self.tool
        inner = self.caller.child(call.path)
        inner.has_effects = not tool._declared.may_repeat
        inner.repeatable = self.caller.repeatable and not inner.has_effects
        inner.log_lines = deque(maxlen=_LOG_LINES)

        def body() -> Any:
            values = tool._parameters.as_python(call.arguments)
            if tool._parameters.context:
                values[tool._parameters.context] = Context(inner)
            return tool.fn(**values)

        self.cause = None
        try:
            result = attempts.storable(run_body(inner, body, tool._declared.timeout))
        except Pause as pause:
            call.effect, call.notes.waits_inside = None, waiting.only_inside(work, call, pause)
            attempts.conclude(self.caller, tool, call, {"paused": True})
            raise
        except Stop as stop:
            why = codec.clean_text(describe(stop))
            attempts.conclude(self.caller, tool, call, {"error": f"Stopped: {why}", "stop": why})
            raise
        except Failure as failure:
            attempts.leave_open(work, call, f"It was cut short: {failure}")
            raise
        except Denied as denial:
            author = work.origin(denial).author or Actor("tool", tool.name, tool.name)
            if not any(c.kind == "tool" and c.status == "denied" for c in inner.calls_inside(call)):
                call.effect = None  # it stopped at a question, so a fork has nothing to repeat
            work.report(Action.CALL_DENIED, call, author, reason=denial.reason)
            ledger.deny(work, call, work.denial(denial.reason, author))
        except Exception as error:
            self.cause = error
            attempts.keep_diagnosis(work, call, error, inner.log_lines)
            attempts.conclude_raised(self.caller, tool, call, error, inner.overdue)
        else:
            updates = {"updates": inner.updates} if inner.updates else {}
            attempts.conclude(self.caller, tool, call, {"result": result, **updates})

    def _proposal(self, preview: dict[str, Any] | None, repeats: list[Call]) -> Proposal:
        call = self.call
        earlier = (*repeats, reuse.key_in_doubt(self.work, call))
        return replace(
            self.tool._proposal(
                call.arguments, self.work.thread.grants_key, self.work.policy.place
            ),
            needs_person=call.notes.needs_person,
            fingerprint="" if preview is None else call.fingerprint,
            preview_digest="" if preview is None else codec.digest(preview).hex(),
            repeats=frozenset(each.id for each in earlier if each),
        )

    def _consent(self, proposal: Proposal) -> Consent | None:
        return cards.consent_to(self.call, proposal.preview_digest)

    def _preview(self) -> dict[str, Any]:
        return cards.preview_details(self.caller, self.tool, self.call)

    def _ask(
        self, verdict: Ask, proposal: Proposal, preview: dict[str, Any], repeats: list[Call]
    ) -> None:
        call = self.call
        earlier = max(repeats, key=lambda each: (each.status == "done", each.id), default=None)
        call.status = "waiting"
        call.notes.repeats = sorted(proposal.repeats)
        call.notes.offered_call = earlier.id if earlier else 0
        cards.note_as_shown(call, preview)
        said = (
            call.notes.unknown_because,
            reuse.SAME_KEY if reuse.key_in_doubt(self.work, call) else "",
            replace(verdict, changed=self._card_note or verdict.changed).note,
            cards.hidden_by_starter(self.caller, call),
        )
        note = " ".join(filter(None, said))
        card = cards.approval_card(self.caller, self.tool, call, preview, note, earlier)
        project = project_of(self.work.policy.place_of(proposal))
        card = complete_card(card, proposal, verdict, project, self.work.thread.secrets.mask)
        self._raise_card(card, verdict.ruling)

    def _raise_card(self, card: Card, ruling: Ruling | None) -> None:
        self.work.ask(self.call, card, ruling)

    def _read_decision(self) -> bool:
        """Act on what became of the call's approval card. True if the gate is next."""
        call, earlier = self.call, self._earlier_request
        # A thread that is woken while its card still waits may have been asked to preview an edit.
        # Nobody can have edited a card that was raised during this run.
        if earlier and earlier is call.request and earlier.status == "pending":
            preview_edits(self.caller, self.tool, call)
        request = self._settled_request()
        if request.status in ("denied", "expired"):
            ledger.deny(self.work, call, self.work.denial(request.reason, request.author))
        elif request.status == "answered":
            reuse.from_other_branch(self.caller, self.tool, call, self._effect(), request.author)
        elif request.edited is not None and call.notes.applied_edit != request.id:
            return self._apply_edit(request, request.edited)
        return not call.finished

    def _apply_edit(self, request: Request, edited: dict[str, Any]) -> bool:
        """An edit is a yes to the edited arguments, which hooks and the gate have yet to see."""
        call, notes = self.call, self.call.notes
        try:
            arguments = self.tool._validate(edited, self.work.thread.secrets)
        except Refusal as refusal:
            notes.shown_fingerprint = replace(call, arguments=edited).fingerprint
            self._card_note = f"The last edit could not be used. {refusal.message}"
            return True
        # The yes covers the edited call only if each preview that its giver saw is still true.
        still_true = notes.shown_preview in ("", codec.digest(self._preview()).hex())
        seen = self.work.desk.preview_seen(request)
        validated = replace(call, arguments=arguments).fingerprint
        notes.shown_fingerprint = seen.fingerprint or validated
        if not self._run_before_hooks(arguments, tag=f".{request.id[:8]}"):
            return False
        if still_true:
            notes.shown_preview = seen.preview_digest or codec.digest(self._preview()).hex()
        notes.applied_edit = request.id
        notes.edited = [
            k for k, value in call.arguments.items() if value != self.original_arguments.get(k)
        ]
        self.work.save(call)
        if validated != call.fingerprint:
            self._card_note = "A hook changed the edited arguments."
        elif validated != notes.shown_fingerprint:
            self._card_note = "A default has changed since the edit was previewed."
        elif still_true:
            self._card_note = EDITED
        return True

    def _check_pause_is_over(self) -> bool:
        call = self.call
        self.caller.wait_to_retry(call, f"{call.name} failed and will be retried.")
        if reuse.by_key(self.caller, self.tool, call):
            return False
        if call.notes.waits_inside:
            waiting.pause_if_nothing_came(self.work, self.caller.calls_inside(call))
        return True

    def _close_lost_attempt(self) -> None:
        """An attempt is open, and whoever ran it is gone or has given up on it."""
        call, notes = self.call, self.call.notes
        doubt, notes.left_open_because = notes.left_open_because, ""
        if not doubt and call.late and call.late["attempt"] == call.attempts:
            attempts.conclude(self.caller, self.tool, call, call.late)
            return
        notes.crashes += not doubt
        if self.tool._declared.may_repeat and notes.crashes < _CRASHES:
            call.status = "paused"
        else:
            self._ask_about_outcome(doubt or "The runner stopped while this call was running.")

    def _ask_about_outcome(self, why: str) -> None:
        call, work, preview = self.call, self.work, self._preview()
        call.status, call.notes.unknown_because = "unknown", why
        cards.note_as_shown(call, preview)
        # The verdict only supplies the card's terms. A yes goes through the gate as any other.
        proposal = self._proposal(preview, [])
        self.caller.card_fields["risk"] = proposal.risk
        verdict = judge(proposal, work.desk.policy())
        ruling = verdict.ruling if isinstance(verdict, Ask) else None
        work.report(Action.CALL_UNKNOWN, call, RUNNER, reason=why)
        self._raise_card(cards.unknown_card(self.caller, call, preview), ruling)
        work.flush()

    def _read_outcome_decision(self) -> bool:
        """Act on the card about an unknown outcome. True if the call is to be run again."""
        call, request = self.call, self._settled_request()
        if request.status == "cancelled":
            self._ask_about_outcome(call.notes.unknown_because)
        elif request.status == "answered":
            call.author = request.author
            self.work.finish(call, "done", request.answer)
        elif request.status != "allowed":
            reason = f"It may or may not have taken effect, and was given up. {request.reason}"
            ledger.deny(self.work, call, self.work.denial(reason.strip(), request.author))
        return request.status == "allowed"

    def _settled_request(self) -> Request:
        request = self.call.request
        if request is None:
            raise Failure(f"The request for the call of {self.call.name} is gone.")
        if request.status == "pending":
            raise self.work.pause(self.call)
        return request

    def _run_before_hooks(self, arguments: dict[str, Any], tag: str = "") -> bool:
        """Let `before_tool` hooks see and change the arguments. False if one ended the call."""
        self.call.change_arguments(arguments)
        info = self._info_for_hooks()

        def check(_: Context) -> None:
            changed = without_untouched(
                codec.clean(info.arguments), self.call.arguments, self._with_unset_fields()
            )
            # At once, for a later hook's card.
            self.call.change_arguments(self.tool._validate(changed, self.work.thread.secrets))
            info.arguments = codec.copy(self._with_unset_fields())

        self.caller = replace(self.caller, updates=[], _seen=None)
        try:
            hooks = fire("before_tool", self.caller, call=info, check=check, tag=tag)
            cache = next((hook for hook, _ in hooks if info._replaced), None)
        except HookFailed as failure:
            self.cause = failure
            self._fail(f"{failure}. The call was not run.", self.work.origin(failure).author)
            return False
        self.call.notes.updates = list(self.caller.updates)
        if cache:
            reuse.supply(
                self.work, self.tool, self.call, attempts.storable(info.result), cache.actor
            )
        return cache is None

    def _run_after_hooks(self) -> None:
        call = self.call
        info = self._info_for_hooks()
        info._result = codec.copy(call.result)
        try:
            hooks = list(fire("after_tool", self.caller, call=info))
        except HookFailed as failure:
            # Passing the result on could leak what the hook is there to remove.
            raise Failure(str(failure)) from failure
        except Denied as denial:
            reason = f"The call ran, and its result was withheld. {denial.reason}".strip()
            raise self.work.denial(reason, self.work.origin(denial).author) from None
        call.notes.updates = list(self.caller.updates)
        self.work.finish(call, "done", attempts.storable(info.result) if hooks else call.result)

    def _info_for_hooks(self) -> CallInfo:
        read_only = self.tool._declared.read_only
        return CallInfo(self.call.name, self._with_unset_fields(), read_only=read_only)

    def _deny(self, denial: Denied) -> None:
        call = self.call
        self.work.calls_refused += 1
        ledger.deny(self.work, call, denial)
        detail = {"arguments": call.arguments, "reason": denial.reason, "risk": self._risk}
        self.work.report(Action.CALL_DENIED, call, call.author or RUNNER, **detail)

    def _fail(self, message: str, author: Actor | None) -> None:
        self.work.calls_refused += 1
        self.call.author, message = author, codec.clean_text(message)
        detail = {"error": message, "ran": False, "risk": self._risk}
        self.work.report(Action.CALL_FAILED, self.call, author or RUNNER, **detail)
        self.work.finish(self.call, "failed", message)

    @property
    def _risk(self) -> str:
        """The gate's reading once it has been asked, and until then the tool's declaration."""
        return str(self.caller.card_fields["risk"])

    def _effect(self) -> bytes:
        """The digest that identifies this call across the forks of a thread."""
        return codec.digest(self.work.thread.family, self.call.name, self._with_unset_fields())

    def _with_unset_fields(self) -> dict[str, Any]:
        return self.tool._parameters.with_unset_fields(self.call.arguments)


def _is_call_with(call: Call, arguments: dict[str, Any]) -> bool:
    """Whether the call was first made with these arguments."""
    first = call.notes.first_fingerprint or call.fingerprint
    return first == codec.digest(call.kind, call.name, arguments).hex()
