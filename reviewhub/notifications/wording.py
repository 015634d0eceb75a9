"""What a notification says. It reads only the request's own fields, which are stored masked."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from html import escape
from typing import Any

from django.conf import settings
from django.urls import reverse

from reviewhub.approvals.models import ApprovalRequest, Kind
from reviewhub.audit.models import AuditEvent
from reviewhub.notifications.models import Occasion
from reviewhub.runtime.basics.audit_actions import Action

_MOST_ARGUMENTS = 6
_SLACK_BLOCK = 3000


@dataclass(frozen=True)
class Notice:
    """`data` is for programs; the rest is for people."""

    event: str
    at: datetime
    headline: str
    lines: list[str]
    url: str
    data: dict[str, Any]
    deadline: datetime | None = None

    def details(self, zone: tzinfo = UTC) -> str:
        if self.deadline is None:
            return "\n".join(self.lines)
        when = f"{self.deadline.astimezone(zone):%Y-%m-%d %H:%M %Z}"
        return "\n".join([*self.lines, f"Denied if nobody decides by {when}"])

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
        message = {
            "text": f"{escape(self.headline, quote=False)} {self.url}",
            "mrkdwn": False,
            "unfurl_links": False,
            "blocks": [
                plain(self.headline),
                plain(self.details()),
                {"type": "section", "text": open_it},
            ],
        }
        return json.dumps(message)

    def as_webhook(self) -> str:
        data = {**self.data, "summary": self.headline, "url": self.url}
        return json.dumps({"type": self.event, "timestamp": self.at.isoformat(), "data": data})


def link(name: str, *args: object) -> str:
    return settings.REVIEWHUB_URL + reverse(name, args=args)


def one_line(value: object, most: int = 160) -> str:
    """Hidden characters are spelt out, and line breaks too, so that text cannot pose as a field."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    kept = text[:most].replace("\n", "\\n")
    shown = "".join(c if c.isprintable() else f"[U+{ord(c):04X}]" for c in kept)
    return shown + (f"… ({len(text) - most:,} more characters)" if len(text) > most else "")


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
    }
    headline = openings.get(event.action, "") + _what(request)
    url = link("request", request.public_id)
    return Notice(event.action, event.at, headline, _facts(request), url, data, request.expires_at)


def trial(at: datetime) -> Notice:
    lines = ["Notifications from ReviewHub reach this endpoint."]
    return Notice(
        Action.ENDPOINT_TESTED, at, "This is a test", lines, link("notification-settings"), {}
    )


def _what(request: ApprovalRequest) -> str:
    tool = one_line(request.tool, 80)
    wants: dict[str, str] = {
        Kind.APPROVAL: f"wants to run {tool}" if tool else "asks for approval",
        Kind.QUESTION: "has a question",
        Kind.BREAKPOINT: "is paused at a breakpoint",
        Kind.UNKNOWN_OUTCOME: f"does not know whether {tool} ran",
    }
    risk = " (high risk)" if request.risk == "high" else ""
    return f"{one_line(request.agent, 80)} {wants[request.kind]}{risk}"


def _facts(request: ApprovalRequest) -> list[str]:
    details = request.details if isinstance(request.details, dict) else {}
    facts = {
        "Team": request.team.name,
        "Started by": request.requester.username,
        "Question": request.question,
        "Impact": details.get("impact"),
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
