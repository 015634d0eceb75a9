"""Events in plain words. An action that is not listed here still reads, in its own words."""

from dataclasses import dataclass
from functools import cached_property
from string import Formatter

from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from reviewhub.audit.models import AuditEvent
from reviewhub.dashboard.display.text import visible
from reviewhub.runtime.basics.codec import as_text

_REMARKS = ("reason", "error", "question", "text")
_REMARK_LENGTH = 200

# The icon, its tone, and the sentence. After a colon comes a variant, such as the decision.
_SENTENCES = {
    "thread.started": ("play", "plain", "{who} started a thread of {agent}"),
    "thread.continued": ("comment", "plain", "{who} followed up with {agent}"),
    "thread.cancelled": ("stop", "plain", "{who} cancelled a thread of {agent}"),
    "thread.paused": ("pause", "plain", "{who} paused a thread of {agent}"),
    "thread.retried": ("retry", "plain", "{who} retried a thread of {agent}"),
    "thread.forked": ("fork", "plain", "{who} forked a thread of {agent}"),
    "thread.edited": ("edit", "plain", "{who} edited the state of a thread of {agent}"),
    "thread.done": ("check", "plain", "A thread of {agent} finished"),
    "thread.pruned": ("clock", "plain", "{who} pruned an old thread of {agent}"),
    "history.pruned": ("clock", "plain", "{who} pruned old requests of outside agents"),
    "thread.failed": ("alert", "danger", "A thread of {agent} failed"),
    "request.raised": ("inbox", "warn", "{agent} asked about {tool}"),
    "request.raised:approval": ("inbox", "warn", "{agent} asked to run {tool}"),
    "request.raised:question": ("question", "warn", "{agent} asked a question"),
    "request.raised:breakpoint": ("pause", "warn", "{agent} stopped at a breakpoint"),
    "request.raised:unknown_outcome": ("alert", "warn", "{agent} asked whether {tool} ran"),
    "request.voted": ("user", "info", "{who} voted on {tool}"),
    "request.voted:allow_once": ("user", "info", "{who} voted to allow {tool}"),
    "request.voted:allow_session": ("user", "info", "{who} voted to allow {tool} for the session"),
    "request.voted:deny": ("user", "info", "{who} voted to deny {tool}"),
    "request.allowed": ("check", "ok", "{who} allowed {tool}"),
    "request.allowed:allow_once": ("check", "ok", "{who} allowed {tool} once"),
    "request.allowed:allow_session": ("check", "ok", "{who} allowed {tool} for the session"),
    "request.allowed:breakpoint": ("play", "ok", "{who} let {agent} go on"),
    "request.denied": ("x", "danger", "{who} denied {tool}"),
    "request.answered": ("comment", "ok", "{who} answered {agent}"),
    "request.expired": ("clock", "danger", "{who} denied {tool}: nobody decided in time"),
    "request.cancelled:allow_once": ("edit", "info", "{who} edited {tool}, so it is asked afresh"),
    "request.cancelled": ("stop", "plain", "{who} withdrew the request for {tool}"),
    "request.claimed": ("user", "plain", "{who} claimed the request for {tool}"),
    "request.released": ("user", "plain", "{who} released the request for {tool}"),
    "request.handed_over": ("user", "plain", "{who} handed the request for {tool} to {to}"),
    "request.commented": ("comment", "plain", "{who} commented on {tool}"),
    "request.reminded": ("bell", "warn", "{who} reminded reviewers about {tool}"),
    "request.escalated": ("bell", "warn", "{who} escalated {tool} to the leads"),
    "call.allowed": ("check", "ok", "{who} allowed {tool}"),
    "call.started": ("play", "plain", "{tool} started, {allowed}"),
    "call.finished": ("check", "plain", "{tool} returned"),
    "call.failed": ("alert", "danger", "{tool} failed"),
    "call.failed:unrun": ("alert", "danger", "{tool} did not run: a check by {who} failed"),
    "call.denied": ("x", "danger", "{tool} did not run, denied by {who}"),
    "call.unknown": ("alert", "warn", "Whether {tool} took effect is unknown"),
    "call.reused": ("retry", "plain", "{tool} did not run: {who} supplied its result"),
    "call.late": ("clock", "warn", "{tool} reported back late"),
    "grant.given": ("key", "info", "{who} gave a session grant for {tool}"),
    "grant.revoked": ("key", "danger", "{who} revoked a session grant for {tool}"),
    "halt.set": ("stop", "danger", "{who} halted calls with effects for {agents}"),
    "halt.lifted": ("play", "ok", "{who} lifted the halt for {agents}"),
    "user.signed_in": ("user", "plain", "{who} signed in"),
    "user.signed_out": ("user", "plain", "{who} signed out"),
    "user.sign_in_failed": ("alert", "warn", "A sign-in as {account} failed"),
    "user.created": ("user", "plain", "{who} added {account}"),
    "user.changed": ("user", "plain", "{who} changed the profile of {account}"),
    "user.deactivated": ("user", "danger", "{who} deactivated {account}"),
    "user.reactivated": ("user", "plain", "{who} reactivated {account}"),
    "user.unlocked": ("user", "plain", "{who} unlocked {account}"),
    "user.password_changed": ("key", "plain", "{who} changed the password of {account}"),
    "user.password_reset": ("key", "plain", "{who} reset the password of {account}"),
    "user.password_reset_requested": ("key", "plain", "A reset link was asked for {account}"),
    "user.identity_linked": ("key", "plain", "{who} linked single sign-on to {account}"),
    "user.identity_unlinked": ("key", "plain", "{who} unlinked single sign-on from {account}"),
    "membership.added": ("user", "plain", "{who} gave {account} the role {to}"),
    "membership.changed": ("user", "plain", "{who} gave {account} the role {to}"),
    "membership.removed": ("user", "plain", "{who} took {account} out of the team"),
    "token.issued": ("key", "plain", "{who} issued a token for {account}"),
    "token.revoked": ("key", "plain", "{who} revoked a token of {account}"),
    "instance.provisioned": ("terminal", "plain", "{who} provisioned the instance {name}"),
    "hub.restored": ("retry", "warn", "{who} restored the hub from a backup"),
    "hub.moved": ("settings", "plain", "{who} moved the hub to {to}"),
    "audit.erased": ("audit", "warn", "{who} erased the detail of {subject}"),
    "audit.exported": ("download", "plain", "{who} exported the trail"),
}


@dataclass
class Line:
    event: AuditEvent

    def __post_init__(self) -> None:
        action, data = self.event.action, self.event.data
        variants = (data.get("kind"), data.get("decision"), data.get("ran") is False and "unrun")
        keys = (*(f"{action}:{variant}" for variant in variants), action)
        noun, _, verb = action.replace("_", " ").replace("{", "").replace("}", "").partition(".")
        own_words = ("settings", "plain", f"{{who}} {verb} the {noun} {{name}}")
        self.icon, self.tone, self._wording = next(
            (_SENTENCES[key] for key in keys if key in _SENTENCES), own_words
        )

    @cached_property
    def sentence(self) -> SafeString:
        pieces = list(Formatter().parse(self._wording))
        return SafeString(
            "".join(
                visible(text) + (self._fill(slot, first=not (index or text)) if slot else "")
                for index, (text, slot, _, _) in enumerate(pieces)
            ).strip()
        )

    @property
    def remark(self) -> str:
        """The one thing in the detail that a reader of the list would want."""
        if self.event.erased:
            return "The detail was erased."
        data = self.event.data
        said = next((data[key] for key in _REMARKS if data.get(key)), "")
        arguments = data.get("arguments")
        if not said and isinstance(arguments, dict):
            said = ", ".join(f"{name}: {as_text(value)}" for name, value in arguments.items())
        text = str(said)
        return text if len(text) <= _REMARK_LENGTH else text[:_REMARK_LENGTH] + "…"

    @property
    def url(self) -> str:
        if self.event.call:
            return f"{reverse('audit-call', args=[self.event.call])}#event-{self.event.seq}"
        return reverse("audit-event", args=[self.event.seq])

    def _fill(self, slot: str, first: bool) -> str:
        event = self.event
        match slot:
            case "who":
                return author(event, first)
            case "allowed" if event.actor_kind == "tool":
                return "as it does not ask"
            case "allowed":
                return f"allowed by {author(event)}"
            case "tool":
                return _tagged("code", event.tool) if event.tool else "a step"
            case "agent":
                return _tagged("b", event.agent or "an agent")
            case "agents":
                return _tagged("b", event.agent) if event.agent else "every agent"
            case "account":
                return _tagged("b", event.data.get("username") or event.subject or "an account")
            case "to":
                return _tagged("b", event.data.get("to", "(erased)"))
            case "name":
                name = event.data.get("name") or event.data.get("host")
                name = name or event.subject.partition(":")[2]
                return _tagged("b", name) if name else ""
        return visible(event.subject.replace(":", " "))


def author(event: AuditEvent, first: bool = False) -> SafeString:
    """Names a rule, hook or program as one, so that none can pass for a person."""
    name, kind = event.actor_name, event.actor_kind
    if kind in ("rule", "hook", "program") and not name.startswith(f"the {kind} "):
        return format_html("{} {} {}", "The" if first else "the", kind, _tagged("b", name))
    if first and kind not in ("person", "grant"):
        name = name[:1].upper() + name[1:]
    return _tagged("b", name)


def _tagged(tag: str, text: object) -> SafeString:
    return format_html("<{0}>{1}</{0}>", tag, visible(text))
