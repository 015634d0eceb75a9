"""What a notification says. It reads only the request's own fields, which are stored masked."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from html import escape
from itertools import islice
from typing import Any

from django.conf import settings
from django.urls import reverse

from reviewhub.approvals.models import ApprovalRequest, Kind
from reviewhub.audit.models import AuditEvent
from reviewhub.notifications.models import Occasion
from reviewhub.runtime.basics.audit_actions import Action

_MOST_ARGUMENTS = 6
_SLACK_BLOCK = 3000
_WIDE_SPACE = "\u3000"  # the ordinary space of Chinese and Japanese
# A push holds 3,993 bytes, and JSON's escapes can make this text twice as long.
_PUSH_TITLE_BYTES, _PUSH_BODY_BYTES = 400, 1200


@dataclass(frozen=True)
class Notice:
    """`data` is for programs; the rest is for people."""

    event: str
    at: datetime
    headline: str
    lines: list[str]
    url: str
    data: dict[str, Any]
    gist: str = ""
    times: dict[str, datetime] = field(default_factory=dict)
    routing: list[str] = field(default_factory=list)

    def details(self, zone: tzinfo = UTC) -> str:
        return "\n".join([*self.routing, *self.lines, *self._times_in(zone)])

    def _times_in(self, zone: tzinfo) -> list[str]:
        return [f"{words} {clock_time(at, zone)}" for words, at in self.times.items()]

    @property
    def subject(self) -> str:
        # Mail readers decode "=?...?=", which would let text spell out characters of any kind.
        return "[ReviewHub] " + self.headline.replace("=?", "= ?")

    def as_mail(self, zone: tzinfo) -> str:
        return (
            f"{self.headline}\n{self.url}\n\n{self.details(zone)}\n\n"
            f"Choose what you are told of: {link('notification-settings')}\n"
        )

    def as_slack(self) -> str:
        def plain(text: str) -> dict[str, Any]:
            shown = escape(text, quote=False)[:_SLACK_BLOCK]
            return {
                "type": "section",
                "text": {"type": "plain_text", "text": shown, "emoji": False},
            }

        open_it = {"type": "mrkdwn", "text": f"<{self.url}|Open in ReviewHub>"}
        summary = f"{self.headline}: {self.gist}" if self.gist else self.headline
        message = {
            "text": f"{escape(summary, quote=False)} {self.url}",
            "mrkdwn": False,
            "parse": "none",  # or Slack would make a link of a URL in the agent's text
            "unfurl_links": False,
            "blocks": [
                plain(summary),
                plain(self.details()),
                {"type": "section", "text": open_it},
            ],
        }
        return json.dumps(message)

    def as_push(self) -> str:
        """The service worker shows this. It gives the times itself, in the device's zone."""
        occasion = "" if self.event == Occasion.RAISED else self.event.partition(".")[2]
        body = "\n".join(filter(None, [self.gist, " · ".join(self.routing)])) or self.lines[0]
        message = {
            "title": _within(self.headline, _PUSH_TITLE_BYTES),
            "body": _within(body, _PUSH_BODY_BYTES),
            "times": {words: at.isoformat() for words, at in self.times.items()},
            "path": self.url.removeprefix(settings.REVIEWHUB_URL),
            # An open tab gives its notification the same tag, so the browser shows only one.
            "tag": f"{self.data.get('id', self.at.isoformat())} {occasion}",
        }
        return json.dumps(message, ensure_ascii=False)

    def as_webhook(self) -> str:
        data = {**self.data, "summary": self.headline, "url": self.url}
        return json.dumps({"type": self.event, "timestamp": self.at.isoformat(), "data": data})


def link(name: str, *args: object) -> str:
    return settings.REVIEWHUB_URL + reverse(name, args=args)


def one_line(value: object, most: int = 160) -> str:
    """Hidden characters are spelt out, and line breaks too, so that text cannot pose as a field."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    kept = text[:most].replace("\n", "\\n")
    shown = "".join(c if c.isprintable() or c == _WIDE_SPACE else f"[U+{ord(c):04X}]" for c in kept)
    return shown + (f"… ({len(text) - most:,} more characters)" if len(text) > most else "")


def clock_time(at: datetime, zone: tzinfo = UTC) -> str:
    return f"{at.astimezone(zone):%Y-%m-%d %H:%M %Z}"


def _within(text: str, most_bytes: int) -> str:
    cut = text.encode()[:most_bytes].decode(errors="ignore")
    return text if cut == text else cut + "…"


def about(request: ApprovalRequest, event: AuditEvent) -> Notice:
    handed_to = event.data.get("to") if event.action == Occasion.HANDED_OVER else None
    openings: dict[str, str] = {
        Occasion.REMINDED: "Still waiting: ",
        Occasion.ESCALATED: "Escalated: ",
        Occasion.HANDED_OVER: f"{event.actor_name} handed over to {one_line(handed_to)}: ",
    }
    data = {
        "id": str(request.public_id),
        "team": request.team.slug,
        "thread": event.thread or None,
        "agent": request.agent,
        "tool": request.tool or None,
        "kind": request.kind,
        "risk": request.risk or None,
        "status": request.status,
        "requester": request.requester.username,
        "handed_to": handed_to,
        "expires_at": request.expires_at.isoformat() if request.expires_at else None,
        "priority": request.priority,
        "assigned": request.assigned,
        "escalate_at": request.escalate_at.isoformat() if request.escalate_at else None,
        "escalated": request.escalated,
    }
    return Notice(
        event.action,
        event.at,
        headline=openings.get(event.action, "") + headline(request),
        lines=_facts(request),
        url=link("request", request.public_id),
        data=data,
        gist=gist(request),
        times=times(request),
        routing=routing(request),
    )


def trial(at: datetime) -> Notice:
    """What Send a test sends."""
    lines = ["Notifications from ReviewHub arrive here."]
    return Notice(
        Action.ENDPOINT_TESTED, at, "This is a test", lines, link("notification-settings"), {}
    )


def headline(request: ApprovalRequest) -> str:
    tool = one_line(request.tool, 80)
    wants: dict[str, str] = {
        Kind.APPROVAL: f"wants to run {tool}" if tool else "asks for approval",
        Kind.QUESTION: "has a question",
        Kind.BREAKPOINT: "is paused at a breakpoint",
        Kind.UNKNOWN_OUTCOME: f"does not know whether {tool} ran",
    }
    risk = " (high risk)" if request.risk == "high" else ""
    return f"{one_line(request.agent, 80)} {wants[request.kind]}{risk}"


def gist(request: ApprovalRequest) -> str:
    """What the call does, or what is asked, in one line."""
    arguments = request.arguments
    if request.question or request.kind == Kind.QUESTION:
        return one_line(request.question, 200)
    if isinstance(arguments.get("command"), str):
        return one_line(arguments["command"], 200)
    if impact := _preview(request).get("impact"):
        return one_line(impact, 200)
    pairs = [f"{one_line(k, 40)}: {one_line(v, 60)}" for k, v in islice(arguments.items(), 3)]
    return ", ".join(pairs) + (f", and {len(arguments) - 3} more" if len(arguments) > 3 else "")


def routing(request: ApprovalRequest) -> list[str]:
    lines = [] if request.priority == "normal" else [f"Priority: {request.priority}"]
    if request.assigned:
        lines.append(f"Assigned to: {one_line(', '.join(request.assigned), 300)}")
    return lines


def times(request: ApprovalRequest) -> dict[str, datetime]:
    """What the clock will do to the request, as words that the time completes."""
    coming = {
        "Escalated if nobody decides by": None if request.escalated else request.escalate_at,
        "Denied if nobody decides by": request.expires_at,
    }
    return {words: at for words, at in coming.items() if at}


def _preview(request: ApprovalRequest) -> dict[str, Any]:
    return request.details if isinstance(request.details, dict) else {}


def _facts(request: ApprovalRequest) -> list[str]:
    facts = {
        "Team": request.team.name,
        "Started by": request.requester.username,
        "Question": request.question,
        "Impact": _preview(request).get("impact"),
        "Model": "scripted, not a real one" if request.scripted else "",
    }
    lines = [f"{name}: {one_line(value, 300)}" for name, value in facts.items() if value]
    arguments = list(request.arguments.items()) if request.kind != Kind.QUESTION else []
    if arguments:
        lines.append("Arguments:")
        lines += [f"  {one_line(k, 40)}: {one_line(v)}" for k, v in arguments[:_MOST_ARGUMENTS]]
    if len(arguments) > _MOST_ARGUMENTS:
        lines.append(f"  and {len(arguments) - _MOST_ARGUMENTS} more")
    return lines
