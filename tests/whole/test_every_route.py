"""Every page, route and admin view, as each role. A route that is not listed here fails the test.

The socket is walked in tests/dashboard/test_sockets.py, and what outside agents call in
tests/integrations/outside.
"""

import json
import re
from contextlib import suppress

import pytest
from django.contrib import admin
from django.test import Client
from django.urls import NoReverseMatch, get_resolver, reverse

from reviewhub.audit import trail
from tests.support.people import member, token_for
from tests.whole.conftest import PRIVATE, undone

pytestmark = pytest.mark.sqlite  # rights do not depend on the database

# Who gets through, beside the superuser. The stranger leads another team.
ANYONE = {"signed out", "program", "stranger", "auditor", "reviewer", "lead", "team_admin"}
ACCOUNTS = ANYONE - {"signed out"}
PEOPLE = ACCOUNTS - {"program"}
MEMBERS = PEOPLE - {"stranger", "auditor"}
LEADS = MEMBERS - {"reviewer"}
ANY_LEAD = LEADS | {"stranger"}
AUDITORS = LEADS | {"auditor"}
ANY_AUDITOR = AUDITORS | {"stranger"}
ADMINS = {"team_admin"}
PROGRAMS = {"program"}
NOBODY = set()
QUERIES = {"rule-dry-run": "?team=default&tool=push", "rule-suggestion-dry-run": "?team=default"}


def routes(w):
    """Name: (who, the address's parts, and a body that is valid if it is a POST)."""
    thread, request, grant = [w.thread.public_id], [w.request.public_id], [w.grant.public_id]
    held, failed, at = [w.held.public_id], [w.failed.public_id], [*thread, w.thread.head]
    group = [w.team.slug, w.group.name]
    allow = {"decision": "allow_once"}
    draft = {"team": w.team.slug, "effect": "deny", "tools": "push"}
    return {
        "login": (ANYONE,),
        "login-code": (ANYONE,),
        "two-factor": (PEOPLE,),
        "answer-invitation": (NOBODY, [1], {}),
        "logout": (ANYONE, [], {}),
        "password_reset": (ANYONE,),
        "password_reset_confirm": (ANYONE, ["x", "y"]),
        "oidc": (NOBODY,),  # not set up here; see tests/accounts/test_oidc.py
        "openid_connect_callback": (NOBODY, ["x"]),
        "password_change": (PEOPLE,),
        "profile": (PEOPLE,),
        "tokens": (PEOPLE,),
        "revoke-token": (NOBODY, [w.token.pk], {}),
        "notification-settings": (PEOPLE,),
        "notification-channel": (PEOPLE, ["email"], {}),
        "deliveries": (PEOPLE,),
        "delivery-retry": (NOBODY, [1], {}),
        "push-subscribe": (PEOPLE, [], {}),
        "push-device": (NOBODY, [1], {}),
        "service-worker": (ANYONE,),
        "slack-account": (PEOPLE, [], {}),
        "slack-events": (NOBODY, [], {}),
        "notification-endpoint": (NOBODY, [w.endpoint.pk], {"remove": "1"}),
        "inbox": (PEOPLE,),
        "cards": (PEOPLE,),
        "rows": (PEOPLE,),
        "decide-many": (MEMBERS, [], {**allow, "id": request}),
        "request": (MEMBERS, request),
        "decide": (MEMBERS, request, allow),
        "edit-arguments": (MEMBERS, request),
        "preview-edit": (MEMBERS, request, {"edit-0": "web"}),
        "request-session": (MEMBERS, request),
        "claim": (MEMBERS, request, {}),
        "release": (MEMBERS, request, {}),
        "hand-over": (MEMBERS, request, {"to": w.colleague.pk}),
        "comment": (MEMBERS, request, {"text": "hm"}),
        "grants": (PEOPLE,),
        "grant": (MEMBERS, grant),
        "revoke-grant": (MEMBERS, grant, {}),
        "halt": (ADMINS, [], {"team": w.team.slug}),
        "lift-halt": (ADMINS, [w.halt.pk], {}),
        "threads": (PEOPLE,),
        "sessions": (PEOPLE,),
        "session": (NOBODY,),  # it takes a name; see tests/dashboard/threads
        "thread-start": (PEOPLE,),
        "thread": (MEMBERS, thread),
        "thread-search": (MEMBERS, thread),
        "thread-steps": (MEMBERS, thread),
        "thread-news": (MEMBERS, thread),
        "thread-export": (MEMBERS, thread),
        "thread-file": (MEMBERS, [*thread, w.file]),
        "thread-timeline": (MEMBERS, thread),
        "thread-checkpoint": (MEMBERS, at),
        "thread-forks": (MEMBERS, thread),
        "thread-compare": (MEMBERS, thread + held),
        "thread-control": (MEMBERS, thread, {"do": "cancel"}),
        "thread-follow-up": (MEMBERS, failed, {}),
        "thread-state": (LEADS, held, {"checkpoint": w.held.tip}),
        "thread-fork": (LEADS, at, {"way": "replay"}),
        "audit": (ANY_AUDITOR,),
        "audit-access": (ANY_AUDITOR,),
        "audit-access-export": (ANY_AUDITOR,),
        "audit-events": (ANY_AUDITOR,),
        "audit-rules": (ANY_AUDITOR,),
        "audit-integrity": (ANY_AUDITOR,),
        "audit-check": (ANY_LEAD, [], {}),
        "audit-export": (ANY_AUDITOR,),
        "audit-export-calls": (ANY_AUDITOR,),
        "audit-call": (AUDITORS, [w.event.call]),
        "audit-event": (AUDITORS, [w.event.seq]),
        "audit-erase": (ADMINS, [w.event.seq], {"reason": "asked"}),
        "insights": (ANY_LEAD,),
        "rules": (ANY_LEAD,),
        "rule-new": (ADMINS, [], {**draft, "do": "save"}),
        "rule-preview": (LEADS, [], draft),
        "rule-dry-run": (LEADS,),
        "rule-suggestions": (ANY_LEAD,),
        "rule-suggestion-dry-run": (LEADS,),
        "rule-adopt": (ADMINS, [], {"team": w.team.slug}),
        "connect": (PEOPLE,),
        "connect-token": (ADMINS, [], {"team": w.team.slug, "name": "new"}),
        "connect-rules": (ADMINS, [], {"team": w.team.slug}),
        "api:openapi-json": (ANYONE,),
        "api:api-root": (NOBODY,),
        "api:list_agents": (ACCOUNTS,),
        "api:list_threads": (ACCOUNTS,),
        "api:start_thread": (
            MEMBERS | PROGRAMS,
            [],
            {"agent": "ops", "input": "x", "team": "default"},
        ),
        "api:get_thread": (MEMBERS, thread),
        "api:continue_thread": (MEMBERS, failed, {"input": {}}),
        "api:cancel_thread": (MEMBERS, thread, {}),
        "api:pause_thread": (MEMBERS, thread, {}),
        "api:stream_events": (MEMBERS, thread),
        "api:send_signal": (MEMBERS, [*thread, "paid"], {}),
        "api:retry_thread": (MEMBERS, failed, {}),
        "api:edit_state": (LEADS, held, {"update": {"n": 1}}),
        "api:fork_thread": (LEADS, thread, {"checkpoint": str(w.thread.head)}),
        "api:list_checkpoints": (MEMBERS, thread),
        "api:get_checkpoint": (MEMBERS, at),
        "api:compare_threads": (MEMBERS, thread + held),
        "api:export_thread": (MEMBERS, thread),
        "api:get_file": (MEMBERS, [*thread, w.file]),
        "api:list_requests": (ACCOUNTS,),
        "api:get_request": (MEMBERS, request),
        "api:decide": (MEMBERS, request, allow),
        "api:list_grants": (ACCOUNTS,),
        "api:revoke_grant": (MEMBERS, grant, "DELETE"),
        "api:list_groups": (MEMBERS | PROGRAMS, [w.team.slug]),
        "api:get_group": (MEMBERS | PROGRAMS, group),
        "api:set_group": (ADMINS, group, ("PUT", {"members": []})),
        "api:delete_group": (ADMINS, group, "DELETE"),
        "api:get_away": (MEMBERS | PROGRAMS, [w.owner.username]),
        "api:set_away": (ADMINS, [w.owner.username], ("PUT", {"until": None})),
        "api:list_events": (ANY_AUDITOR,),
        "api:list_calls": (ANY_AUDITOR,),
        "api:get_integrity": (ANY_AUDITOR,),
        "api:check_integrity": (ANY_LEAD, [], {}),
    }


def names_in(patterns, prefix=""):
    for each in patterns:
        if hasattr(each, "url_patterns"):
            space = f"{prefix}{each.namespace}:" if each.namespace else prefix
            yield from names_in(each.url_patterns, space)
        elif each.name:
            yield prefix + each.name


def test_every_route_is_listed(world):
    named = set(names_in(get_resolver().url_patterns))
    assert {name for name in named if not name.startswith("admin:")} == set(routes(world))


class Visitor:
    def __init__(self, user, scope="full"):
        self.client = Client()
        self.user = user
        self.bearer = {"Authorization": f"Bearer {token_for(user, scope=scope)}"} if user else {}

    def send(self, url, body=None):
        """Whether it was let through, what it saw, and whether it left anything in the trail."""
        with undone():
            if self.user:
                self.client.force_login(self.user)
            before = trail.head()
            if url.startswith("/api/"):
                method = "GET" if body is None else "DELETE" if body == "DELETE" else "POST"
                method, body = body if isinstance(body, tuple) else (method, body)
                response = self.client.generic(
                    method, url, json.dumps(body), "application/json", headers=self.bearer
                )
            else:
                response = self.client.get(url) if body is None else self.client.post(url, body)
            text = response.getvalue().decode()
            wrote = trail.head() != before
        assert response.status_code < 500, url
        to_sign_in = re.search(r"/login/\?next=", response.get("Location", ""))
        return response.status_code not in (401, 403, 404) and not to_sign_in, text, wrote


@pytest.fixture(params=sorted(ANYONE))
def visitor(request, db):
    visitor = Visitor(
        None if request.param == "signed out" else request.getfixturevalue(request.param)
    )
    visitor.role = request.param
    return visitor


def test_each_route_admits_its_roles_and_shows_outsiders_nothing(world, visitor):
    wrong = []
    for name, (who, *rest) in routes(world).items():
        parts, body = (*rest, None, None)[:2]
        admitted, text, wrote = visitor.send(
            reverse(name, args=parts) + QUERIES.get(name, ""), body
        )
        if admitted != (visitor.role in who) or (wrote and not admitted):
            wrong.append(f"{name}: admitted {admitted}, wrote {wrote}")
        audits = visitor.role == "auditor" and who in (AUDITORS, ANY_AUDITOR)
        if PRIVATE in text and not (visitor.role in MEMBERS or audits):
            wrong.append(f"{name}: leaked")
    assert wrong == []


def test_a_read_token_reads_what_its_holder_may_and_changes_nothing(world, superuser):
    reader, wrong = Visitor(superuser, "read"), []
    for name, (who, *rest) in routes(world).items():
        parts, body = (*rest, None, None)[:2]
        if name.startswith("api:") and who:
            admitted, text, _ = reader.send(reverse(name, args=parts), body)
            if not (admitted if body is None else "read scope" in text and not admitted):
                wrong.append(name)
    assert wrong == []


def admin_addresses():
    for model in admin.site._registry:
        base = f"admin:{model._meta.app_label}_{model._meta.model_name}"
        yield reverse(f"{base}_changelist")
        yield reverse(f"{base}_add")
        for row in model._default_manager.all()[:1]:
            yield from (reverse(f"{base}_{view}", args=[row.pk]) for view in ("change", "history"))
    for name in set(names_in(get_resolver().url_patterns)):
        if name.startswith("admin:") and not re.search("_(changelist|add)$|log(in|out)", name):
            with suppress(NoReverseMatch):  # those that take a row's id are above
                yield reverse(name)


def test_the_admin_is_closed_below_the_admin_role(world, visitor):
    if visitor.role in ADMINS:
        assert visitor.send(reverse("admin:index"))[0]
    else:
        assert [url for url in admin_addresses() if visitor.send(url)[0]] == []


def test_another_teams_admin_sees_nothing_of_ours_and_a_superuser_no_error(
    world, other_team, superuser
):
    outsider, root = Visitor(member("other-admin", other_team, "admin")), Visitor(superuser)
    addresses = list(admin_addresses())
    assert [url for url in addresses if PRIVATE in outsider.send(url)[1]] == []
    assert [url for url in addresses if PRIVATE in root.send(url)[1]]
