"""Sorts the admin site's tables into the few that an admin works in, and records to look up."""

from collections.abc import Iterator
from typing import Any

from django import template

register = template.Library()

Entry = dict[str, Any]  # an app or a model, as `AdminSite.get_app_list` gives it

_MANAGED = {
    "accounts.user": "Add people and programs, set passwords, deactivate accounts.",
    "accounts.membership": "Who has which role in which team.",
    "accounts.invitation": "Offer a role to someone who already has an account.",
    "accounts.group": "People whom a rule can assign requests to, such as those on call.",
    "accounts.team": "Self approval, and how long a grant lasts.",
    "accounts.token": "Issue a program's token, or revoke one.",
    "approvals.rule": "Allow, ask about or deny calls, whatever the tool declares.",
    "approvals.halt": "Hold every call with effects.",
    "langgraph.resumevalues": "What Allow and Deny send to a hosted graph's bare interrupts.",
    "notifications.endpoint": "A team's Slack channels and webhooks.",
    "notifications.stream": "Send the audit trail to a SIEM, and its signed head to an archive.",
    "notifications.delivery": "What was sent to whom, and what failed.",
    "notifications.allowednetwork": "Private addresses that webhooks may be sent to.",
    "erasure.erasure": "Remove a thread, or a customer's name, from everywhere.",
    "runner.runner": "The processes that run agents, and files that did not load.",
}


def _label(entry: Entry) -> str:
    return str(entry["model"]._meta.label_lower)


@register.filter
def managed(apps: list[Entry]) -> Iterator[Entry]:
    open_to_them = {_label(entry): entry for app in apps for entry in app["models"]}
    for label, purpose in _MANAGED.items():
        if label in open_to_them:
            yield {**open_to_them[label], "purpose": purpose}


@register.filter
def records(apps: list[Entry]) -> Iterator[Entry]:
    for app in apps:
        if models := [entry for entry in app["models"] if _label(entry) not in _MANAGED]:
            yield {**app, "models": models}
