"""Events as sentences. The audit pages show them, and a search finds them."""

from collections.abc import Iterator
from string import Formatter
from typing import Any

from reviewhub.audit.models import AuditEvent
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.codec import as_text

# Some of a sentence's text, after the HTML tag that sets it off, if any.
Piece = tuple[str, str]

_REMARKS = ("reason", "error", "question", "text")
_REMARK_LENGTH = 200

# Each action's icon, the icon's tone, and its sentence.
_SENTENCES: dict[str, tuple[str, str, str]] = {
    Action.CALL_ALLOWED: ("check", "ok", "{who} allowed {tool}"),
    Action.CALL_STARTED: ("play", "plain", "{tool} started, allowed by {author}"),
    Action.CALL_FINISHED: ("check", "plain", "{tool} returned"),
    Action.CALL_FAILED: ("alert", "danger", "{tool} failed"),
    Action.CALL_DENIED: ("x", "danger", "{tool} did not run, denied by {who}"),
    Action.CALL_REUSED: ("retry", "plain", "{tool} did not run: {who} supplied its result"),
    Action.CALL_UNKNOWN: ("alert", "warn", "Whether {tool} took effect is unknown"),
    Action.CALL_LATE: ("clock", "warn", "{tool} reported back late"),
    Action.CALL_UNGATED: ("alert", "plain", "{who} ran {tool} for {agent}, outside the gate"),
    Action.CALL_INTERRUPTED: ("stop", "plain", "A model call of {agent} was cut off, and counted"),
    Action.REQUEST_RAISED: ("inbox", "warn", "{agent} asked about {tool}"),
    Action.REQUEST_VOTED: ("user", "info", "{who} voted to allow {tool}"),
    Action.REQUEST_ALLOWED: ("check", "ok", "{who} allowed {tool}"),
    Action.REQUEST_DENIED: ("x", "danger", "{who} denied {tool}"),
    Action.REQUEST_ANSWERED: ("comment", "ok", "{who} answered {agent}"),
    Action.REQUEST_EXPIRED: ("clock", "danger", "{who} denied {tool}: nobody decided in time"),
    Action.REQUEST_CANCELLED: ("stop", "plain", "{who} withdrew the request for {tool}"),
    Action.REQUEST_CLAIMED: ("user", "plain", "{who} claimed the request for {tool}"),
    Action.REQUEST_RELEASED: ("user", "plain", "{who} released the request for {tool}"),
    Action.REQUEST_HANDED_OVER: ("user", "plain", "{who} handed the request for {tool} to {to}"),
    Action.REQUEST_COMMENTED: ("comment", "plain", "{who} commented on {tool}"),
    Action.REQUEST_EDIT_PREVIEWED: ("eye", "plain", "{who} previewed an edit of {tool}"),
    Action.REQUEST_REMINDED: ("bell", "warn", "{who} reminded reviewers about {tool}"),
    Action.REQUEST_ESCALATED: ("bell", "warn", "{who} escalated {tool} to the leads"),
    Action.NOTE_UNDELIVERED: ("alert", "warn", "The note on {tool} did not reach {agent}"),
    Action.GRANT_GIVEN: ("key", "info", "{who} gave a session grant for {tool}"),
    Action.GRANT_REVOKED: ("key", "danger", "{who} revoked a session grant for {tool}"),
    Action.RULE_ADDED: ("settings", "plain", "{who} added the rule {name}"),
    Action.RULE_CHANGED: ("settings", "plain", "{who} changed the rule {name}"),
    Action.RULE_DELETED: ("settings", "plain", "{who} deleted the rule {name}"),
    Action.HALT_SET: ("stop", "danger", "{who} halted calls with effects for {agents}"),
    Action.HALT_LIFTED: ("play", "ok", "{who} lifted the halt for {agents}"),
    Action.RESUME_VALUES_SET: ("settings", "plain", "{who} set the resume values of {agent}"),
    Action.RESUME_VALUES_DELETED: ("settings", "plain", "{who} deleted resume values of {agent}"),
    Action.THREAD_STARTED: ("play", "plain", "{who} started a thread of {agent}"),
    Action.THREAD_CONTINUED: ("comment", "plain", "{who} followed up with {agent}"),
    Action.THREAD_PAUSED: ("pause", "plain", "{who} paused a thread of {agent}"),
    Action.THREAD_RETRIED: ("retry", "plain", "{who} retried a thread of {agent}"),
    Action.THREAD_SIGNALLED: ("comment", "plain", "{who} sent a signal to a thread of {agent}"),
    Action.THREAD_FORKED: ("fork", "plain", "{who} forked a thread of {agent}"),
    Action.THREAD_EDITED: ("edit", "plain", "{who} edited the state of a thread of {agent}"),
    Action.THREAD_DONE: ("check", "plain", "A thread of {agent} finished"),
    Action.THREAD_FAILED: ("alert", "danger", "A thread of {agent} failed"),
    Action.THREAD_CANCELLED: ("stop", "plain", "{who} cancelled a thread of {agent}"),
    Action.THREAD_PRUNED: ("clock", "plain", "{who} pruned an old thread of {agent}"),
    Action.THREAD_ERASED: ("audit", "warn", "{who} erased a thread of {agent}"),
    Action.USER_CREATED: ("user", "plain", "{who} added {account}"),
    Action.USER_CHANGED: ("user", "plain", "{who} changed the profile of {account}"),
    Action.USER_AWAY: ("user", "plain", "{who} marked {account} as away until {to}"),
    Action.USER_BACK: ("user", "plain", "{who} marked {account} as back"),
    Action.USER_DEACTIVATED: ("user", "danger", "{who} deactivated {account}"),
    Action.USER_REACTIVATED: ("user", "plain", "{who} reactivated {account}"),
    Action.USER_UNLOCKED: ("user", "plain", "{who} unlocked {account}"),
    Action.USER_SIGNED_IN: ("user", "plain", "{who} signed in"),
    Action.USER_SIGNED_OUT: ("user", "plain", "{who} signed out"),
    Action.USER_SIGN_IN_FAILED: ("alert", "warn", "A sign-in as {account} failed"),
    Action.USER_PASSWORD_CHANGED: ("key", "plain", "{who} changed the password of {account}"),
    Action.USER_PASSWORD_RESET: ("key", "plain", "{who} reset the password of {account}"),
    Action.USER_PASSWORD_RESET_REQUESTED: ("key", "plain", "Reset link requested for {account}"),
    Action.USER_IDENTITY_LINKED: ("key", "plain", "{who} linked single sign-on to {account}"),
    Action.USER_IDENTITY_UNLINKED: ("key", "plain", "{who} unlinked single sign-on from {account}"),
    Action.USER_SECOND_FACTOR_ADDED: ("key", "plain", "{who} set up two-factor sign-in"),
    Action.USER_SECOND_FACTOR_REMOVED: ("key", "warn", "{who} removed two-factor from {account}"),
    Action.USER_RECOVERY_CODES_MADE: ("key", "plain", "{who} made new recovery codes"),
    Action.INVITATION_SENT: ("user", "plain", "{who} invited {account} to the role {to}"),
    Action.INVITATION_DECLINED: ("user", "plain", "{who} declined an invitation to the team"),
    Action.INVITATION_WITHDRAWN: ("user", "plain", "{who} withdrew the invitation of {account}"),
    Action.TEAM_CREATED: ("settings", "plain", "{who} created the team {name}"),
    Action.TEAM_CHANGED: ("settings", "plain", "{who} changed the team {name}"),
    Action.MEMBERSHIP_ADDED: ("user", "plain", "{who} gave {account} the role {to}"),
    Action.MEMBERSHIP_CHANGED: ("user", "plain", "{who} gave {account} the role {to}"),
    Action.MEMBERSHIP_REMOVED: ("user", "plain", "{who} took {account} out of the team"),
    Action.GROUP_ADDED: ("user", "plain", "{who} added the group {name}, with {members}"),
    Action.GROUP_CHANGED: ("user", "plain", "{who} set the group {name} to {members}"),
    Action.GROUP_DELETED: ("user", "plain", "{who} deleted the group {name}"),
    Action.TOKEN_ISSUED: ("key", "plain", "{who} issued a token for {account}"),
    Action.TOKEN_REVOKED: ("key", "plain", "{who} revoked a token of {account}"),
    Action.INSTANCE_PROVISIONED: ("terminal", "plain", "{who} provisioned the instance {name}"),
    Action.INSTANCE_CHANGED: ("terminal", "plain", "{who} changed the instance {name}"),
    Action.INSTANCE_DELETED: ("terminal", "plain", "{who} deleted the instance {name}"),
    Action.ENDPOINT_ADDED: ("bell", "plain", "{who} added the endpoint {name}"),
    Action.ENDPOINT_CHANGED: ("bell", "plain", "{who} changed the endpoint {name}"),
    Action.ENDPOINT_REMOVED: ("bell", "plain", "{who} removed the endpoint {name}"),
    Action.ENDPOINT_TESTED: ("bell", "plain", "{who} sent a test to the endpoint {name}"),
    Action.DELIVERY_RETRIED: ("retry", "plain", "{who} retried the delivery {name}"),
    Action.NETWORK_ALLOWED: ("settings", "plain", "{who} allowed the network {name}"),
    Action.NETWORK_BARRED: ("settings", "plain", "{who} barred the network {name}"),
    Action.AUDIT_ERASED: ("audit", "warn", "{who} erased the detail of {subject}"),
    Action.AUDIT_CHECK_STARTED: ("audit", "plain", "{who} started a full check of the trail"),
    Action.AUDIT_CALLS_MENDED: ("alert", "warn", "{who} put right some altered rows of calls"),
    Action.AUDIT_BROKEN: ("alert", "danger", "{who} found the trail broken at {subject}"),
    Action.AUDIT_INTACT_AGAIN: ("check", "ok", "{who} found the trail intact again"),
    Action.STREAM_ADDED: ("bell", "plain", "{who} added the audit stream {name}"),
    Action.STREAM_CHANGED: ("bell", "plain", "{who} changed the audit stream {name}"),
    Action.STREAM_REMOVED: ("bell", "warn", "{who} removed the audit stream {name}"),
    Action.AUDIT_EXPORTED: ("download", "plain", "{who} exported the trail"),
    Action.DATA_ERASED: ("audit", "warn", "{who} erased data"),
    Action.ENCRYPTION_CHANGED: ("key", "plain", "{who} changed how secrets are encrypted"),
    Action.HISTORY_PRUNED: ("clock", "plain", "{who} pruned old requests of outside agents"),
    Action.HUB_RESTORED: ("retry", "warn", "{who} restored the hub from a backup"),
    Action.HUB_MOVED: ("settings", "plain", "{who} moved the hub to {to}"),
}
# Wording that depends on the detail: a request's kind, a decision, or that nothing ran.
_VARIANTS: dict[tuple[str, str], tuple[str, str, str]] = {
    (Action.CALL_FAILED, "unrun"): (
        "alert",
        "danger",
        "{tool} did not run: a check by {who} failed",
    ),
    (Action.REQUEST_RAISED, "approval"): ("inbox", "warn", "{agent} asked to run {tool}"),
    (Action.REQUEST_RAISED, "question"): ("question", "warn", "{agent} asked a question"),
    (Action.REQUEST_RAISED, "breakpoint"): ("pause", "warn", "{agent} stopped at a breakpoint"),
    (Action.REQUEST_RAISED, "unknown_outcome"): ("alert", "warn", "{agent} asked if {tool} ran"),
    (Action.REQUEST_ALLOWED, "allow_once"): ("check", "ok", "{who} allowed {tool} once"),
    (Action.REQUEST_ALLOWED, "allow_session"): (
        "check",
        "ok",
        "{who} allowed {tool} for the session",
    ),
    (Action.REQUEST_ALLOWED, "breakpoint"): ("play", "ok", "{who} let {agent} go on"),
    (Action.THREAD_PAUSED, "breakpoint"): (
        "pause",
        "plain",
        "{who} reworded the card of a breakpoint in {agent}",
    ),
    (Action.AUDIT_EXPORTED, "calls"): ("download", "plain", "{who} exported the list of calls"),
    (Action.AUDIT_EXPORTED, "access review"): (
        "download",
        "plain",
        "{who} exported who has access",
    ),
    (Action.USER_IDENTITY_LINKED, "slack_app"): ("key", "plain", "{who} linked {name}"),
    (Action.USER_IDENTITY_UNLINKED, "slack_app"): ("key", "plain", "{who} unlinked {name}"),
    (Action.REQUEST_CANCELLED, "allow_once"): (
        "edit",
        "info",
        "{who} edited {tool}, so it is asked afresh",
    ),
}
_UNCATALOGUED = ("settings", "plain", "{who}: {action}")


class Sentence:
    def __init__(self, event: AuditEvent) -> None:
        self.event, action, data = event, event.action, event.data
        facts = (*map(data.get, ("kind", "decision", "of")), data.get("ran") is False and "unrun")
        fitting = (_VARIANTS[key] for fact in facts if (key := (action, str(fact))) in _VARIANTS)
        self.icon, self.tone, self._wording = next(fitting, _SENTENCES.get(action, _UNCATALOGUED))
        self._wording += _steering_and_routing(action, data)

    def pieces(self) -> Iterator[Piece]:
        for index, (text, slot, _, _) in enumerate(Formatter().parse(self._wording)):
            yield "", text
            if slot == "author" and self.event.actor_kind == "tool":
                yield "", "its own declaration"
            elif slot in ("who", "author"):
                yield from _author(self.event, first=not (index or text))
            elif slot:
                yield self._fill(slot)

    @property
    def text(self) -> str:
        return "".join(text for _, text in self.pieces())

    @property
    def remark(self) -> str:
        """A line from the detail to show in the list: a reason, an error or else the arguments."""
        if self.event.erased:
            return "The detail was erased."
        data = self.event.data
        # A card's own `note` says why it asks. Only that of a decision is for the agent.
        keys = ("note", *_REMARKS) if "decision" in data else _REMARKS
        said = next((data[key] for key in keys if data.get(key)), "")
        arguments = data.get("arguments")
        if not said and isinstance(arguments, dict):
            said = ", ".join(f"{name}: {as_text(value)}" for name, value in arguments.items())
        text = str(said)
        return text if len(text) <= _REMARK_LENGTH else text[:_REMARK_LENGTH] + "…"

    def _fill(self, slot: str) -> Piece:
        event = self.event
        match slot:
            case "action":
                return "code", event.action
            case "tool":
                return ("code", event.tool) if event.tool else ("", "a step")
            case "agent":
                return "b", event.agent or "an agent"
            case "agents":
                return ("b", event.agent) if event.agent else ("", "every agent")
            case "account":
                return "b", str(event.data.get("username") or event.subject or "an account")
            case "to" | "priority":
                return "b", str(event.data.get(slot, "(erased)"))
            case "members" | "assigned":
                names = "(erased)" if event.erased else ", ".join(event.data.get(slot, ()))
                return ("b", names) if names else ("", "nobody")
            case "name":
                name = event.data.get("name") or event.data.get("host")
                name = name or event.subject.partition(":")[2]
                return ("b", str(name)) if name else ("", "")
        return "", event.subject.replace(":", " ")


def _steering_and_routing(action: str, data: dict[str, Any]) -> str:
    """The end of a sentence about a request."""
    if action == Action.REQUEST_RAISED:
        priority = ", with {priority} priority" if data.get("priority") else ""
        return priority + (", for {assigned}" if data.get("assigned") else "")
    if "decision" in data and data.get("stop"):
        return " and stopped {agent}"
    return ", with a note for {agent}" if "decision" in data and data.get("note") else ""


def _author(event: AuditEvent, first: bool) -> list[Piece]:
    """Names a rule, hook or program as one, so that none can pass for a person."""
    name, kind = event.actor_name, event.actor_kind
    if kind in ("rule", "hook", "program") and not name.startswith(f"the {kind} "):
        return [("", f"{'The' if first else 'the'} {kind} "), ("b", name)]
    if first and kind not in ("person", "grant"):
        name = name[:1].upper() + name[1:]
    return [("b", name)]
