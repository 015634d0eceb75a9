"""Calls every function in every `actions` module, and fails for one that writes no audit event."""

import importlib
import inspect
from datetime import timedelta
from pathlib import Path
from uuid import uuid4

from allauth.socialaccount.models import SocialAccount
from django.contrib.auth.models import AnonymousUser
from django.contrib.sessions.backends.db import SessionStore
from django.db.models import Model
from django.utils import timezone

import reviewhub
from reviewhub import Toolbox, ask_user
from reviewhub.accounts import actions as accounts
from reviewhub.accounts.claims import Claims
from reviewhub.accounts.models import User
from reviewhub.approvals import actions as approvals
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.audit import trail
from reviewhub.integrations.aap import actions as aap
from reviewhub.integrations.aap.protocol import Setup
from reviewhub.integrations.langgraph.models import ResumeValues
from reviewhub.integrations.outside import actions as outside
from reviewhub.notifications import actions as notifications
from reviewhub.notifications.models import AllowedNetwork, Delivery, Stream
from reviewhub.runner.catalog import catalog
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.definitions.loader import Offered
from reviewhub.runtime.gate.cards import Card
from reviewhub.runtime.gate.rules.spec import Spec
from tests.notifications.action_arguments import for_devices_and_slack
from tests.whole.conftest import undone

# Parts of actions, which run inside one that records the event.
PARTS = {
    *("locked", "require_pending", "summary", "settle", "give_grant", "leave_groups"),
    *("edited_arguments", "check_resume_values"),
    *("create", "end_thread", "abandon_calls", "requeue", "stop_after_denial"),
    *("withdraw_unbegun", "refuse_for_a_toolbox", "give_role", "withdraw_invitations_beyond"),
}
# These replace or copy a whole database, and have their events checked in tests/operations.
WHOLE_HUB = {"back_up", "restore", "move_to_postgres"}


def every_action():
    root = Path(reviewhub.__file__).parent
    for file in [*root.rglob("actions.py"), *root.rglob("actions/*.py")]:
        name = ".".join(file.relative_to(root.parent).with_suffix("").parts)
        module = importlib.import_module(name.removesuffix(".__init__"))
        for name, function in inspect.getmembers(module, inspect.isfunction):
            public = not name.startswith("_") and name not in PARTS | WHOLE_HUB
            if public and function.__module__ == module.__name__:
                yield function


def arguments(w, root, rf):
    """What a parameter gets by its name, and for some actions a function that says otherwise."""
    browser = rf.post("/")
    browser.session, browser.user = SessionStore(), AnonymousUser()
    owner, requests = w.owner, ApprovalRequest.objects.filter(pk=w.request.pk)
    past = timezone.now() - timedelta(seconds=1)

    def resume_values():
        catalog().agents["hosted"] = Offered("hosted", "langgraph", None, "", "", "")
        return ResumeValues(team=w.request.team, agent="hosted", allow=True, deny=False)

    def identity(**fields):
        return SocialAccount(provider="oidc", uid="1", **fields)

    def after(*_, **values):
        return values

    def delivery():
        notifications.send_test(root, w.endpoint)
        return Delivery.objects.get()

    sent = outside.Submission("aap", "key", "input", "session", "push", {}, 60)

    def bot():
        return accounts.add_program(root, "bot", team=w.team)

    def proposed():
        return outside.propose(bot(), sent)[0]

    def overdue(call):
        ApprovalRequest.objects.filter(pk=call.request_id).update(expires_at=past)

    def allowed():
        approvals.decide(root, (call := proposed()).request, "allow_once")
        return call

    def instance():
        return aap.provision(root, w.team, uuid4(), Setup())[0]

    def invited():
        return accounts.invite(root, User.objects.create_user("guest"), w.team, "lead")

    usual = {
        **vars(w),
        "by": root,
        "actor": COMMAND_LINE,
        "user": owner,
        "to": w.colleague,
        "requests": requests,
        "name": "new",
        "slug": "new",
        "reason": "why",
        "text": "hm",
        "method": "password",
        "role": "lead",
        "superuser": True,
        "password": "a long new password",
        "active": False,
        "decision": "deny",
        "occasions": ["request.raised"],
        "network": "10.1.0.0/16",
        "kind": "webhook",
        "url": "https://example.com/",
        "seq": w.event.seq,
        "secret": "A" * 32,
    }
    special = {
        **for_devices_and_slack(owner),
        "update_profile": lambda: {"email": "new@example.com"},
        "issue_token": lambda: {"by": owner},
        "set_away": lambda: {"until": owner.today},
        "set_group": lambda: {"members": [owner.username]},
        "update_team": lambda: {"grant_hours": 1},
        "reactivate": lambda: after(accounts.deactivate(root, owner)),
        **dict.fromkeys(
            ("sign_in", "sign_out", "note_failed_sign_in", "note_reset_request"),
            lambda: {"request": browser},
        ),
        "admit_identity": lambda: {"identity": identity(), "email": ""},
        "link_identity": lambda: {"identity": identity()},
        "unlink_identity": lambda: after((one := identity(user=owner)).save(), identity=one),
        "chase_request": lambda: after(
            requests.update(chase_at=past, expires_at=past + timedelta(hours=1))
        ),
        "expire_request": lambda: after(requests.update(expires_at=past)),
        "raise_request": lambda: {
            "card": Card("approval", "gate", ("deny",)),
            "ruling": None,
            "secrets": Secrets(),
            "team": w.team,
            "requester": owner,
        },
        "preview_edit": lambda: {"arguments": w.request.arguments | {"service": "other"}},
        "release": lambda: after(approvals.claim(owner, w.request)),
        "release_claims_of": lambda: after(approvals.claim(owner, w.request)),
        "save_resume_values": lambda: {"user": root, "row": resume_values()},
        "delete_resume_values": lambda: after((row := resume_values()).save(), user=root, row=row),
        "halt": lambda: {"user": root},
        "lift_halt": lambda: {"user": root},
        "save_rule": lambda: {"spec": Spec("new", effect="ask")},
        "import_rules": lambda: {"content": b"rules: [{name: new, effect: ask}]"},
        "start_full_check": lambda: {"teams": [""]},
        "add_stream": lambda: {"stream": Stream(name="SIEM", url="https://example.com/")},
        **dict.fromkeys(
            ("change_stream", "remove_stream"),
            lambda: {"stream": notifications.add_stream(root, **special["add_stream"]())},
        ),
        "invite": lambda: {"user": User.objects.create_user("guest")},
        **dict.fromkeys(
            ("accept_invitation", "decline_invitation"),
            lambda: {"invitation": (one := invited()), "user": one.user},
        ),
        "withdraw_invitation": lambda: {"invitation": invited()},
        "set_owner": lambda: {"program": bot()},
        **dict.fromkeys(
            ("replace_recovery_codes", "remove_second_factor", "reset_second_factor"),
            lambda: after(accounts.add_second_factor(owner, "A" * 32)),
        ),
        "follow_provider": lambda: after(
            (one := identity(user=owner)).save(), identity=one, claims=Claims({"given_name": "Ann"})
        ),
        "erase": lambda: {"thread": w.failed.public_id},
        "retry_delivery": lambda: {"delivery": delivery()},
        "bar_network": lambda: {"row": AllowedNetwork.objects.create(network="10.2.0.0/16")},
        "start_thread": lambda: {"agent": "ops", "input": "hi"},
        "start_call": lambda: {
            "program": bot(),
            "toolbox": Offered("box", "toolbox", Toolbox("box", tools=[ask_user]), "", "", ""),
            "call": {"tool": "ask_user", "arguments": {}},
            "session": "toolbox:1",
            "context": {},
            "in_same_commit": lambda thread: None,
        },
        "continue_thread": lambda: {"thread": w.failed, "input": {}},
        "retry_thread": lambda: {"thread": w.failed},
        "fork_thread": lambda: {"user": root, "source": w.thread, "checkpoint": w.thread.head},
        "edit_state": lambda: {"user": root, "thread": w.held, "update": {"n": 1}},
        "propose": lambda: {"program": bot(), "sent": sent},
        "refresh": lambda: after(call := proposed(), overdue(call), call=call),
        "start": lambda: {"call": allowed(), "attempt": "1"},
        "report": lambda: {"call": outside.start(allowed(), "1"), "succeeded": True},
        "withdraw": lambda: {"call": proposed()},
        "withdraw_all": lambda: {"user": proposed().program},
        "provision": lambda: {"user": root, "public_id": uuid4(), "setup": Setup()},
        "update": lambda: {"user": root, "instance": instance(), "setup": Setup(instance_name="b")},
        "delete": lambda: {"user": root, "instance": instance()},
    }
    return usual, special


def test_every_action_writes_an_audit_event(world, superuser, rf):
    silent, called = [], 0
    for action in every_action():
        with undone():
            rows = {k: v for k, v in vars(world).items() if isinstance(v, Model)}
            fresh = {k: type(v).objects.get(pk=v.pk) for k, v in rows.items()}
            usual, special = arguments(type(world)(**fresh), superuser, rf)
            given = special.get(action.__name__, dict)()
            for name, parameter in inspect.signature(action).parameters.items():
                if parameter.default is parameter.empty and parameter.kind != parameter.VAR_KEYWORD:
                    assert name in usual | given, f"Say here what {name} is for {action.__name__}."
                    given.setdefault(name, usual.get(name))
            before = trail.head()
            action(**given)
            called += 1
            if trail.head() == before:
                silent.append(action.__name__)
    assert (silent, called > 50) == ([], True)
