"""Ways to put cards before a team, in this process or through `hub.call`."""


def _user(name):
    from reviewhub.accounts.models import User

    return User.objects.get(username=name)


def start(name, *steps, agent="worker"):
    from reviewhub.runner.actions import start_thread

    return start_thread(_user(name), agent, {"steps": [list(step) for step in steps]}).public_id


def outside(name, tool="Bash", arguments=None, session="s-1", terms=None, routing=None, **fields):
    """A request with no thread, as an outside agent's is. Returns its id."""
    from reviewhub.approvals.actions import raise_request
    from reviewhub.runtime.basics.actors import Actor
    from reviewhub.runtime.basics.secrets import Secrets
    from reviewhub.runtime.gate.cards import Card, Routing, Terms
    from reviewhub.runtime.gate.rules.ruling import Ruling

    user = _user(name)
    fields = {"kind": "approval", "source": "gate", "offers": ("allow_once", "deny"), **fields}
    card = Card(tool=tool, arguments=arguments or {"command": "ls"}, **fields)
    said = {"terms": Terms(**terms or {}), "routing": Routing(**routing or {})}
    ruling = Ruling("ask", Actor("rule", "1", "Careful"), **said) if terms or routing else None
    place = {"team": user.memberships.get().team, "requester": user, "session": session}
    request = raise_request(user.actor, card, ruling, secrets=Secrets(), agent="coder", **place)
    return str(request.public_id)


def collaborate(name, id, how):
    """Comment on a request, or else claim it or release it."""
    from reviewhub.approvals import actions
    from reviewhub.approvals.models import ApprovalRequest

    user, request = _user(name), ApprovalRequest.objects.get(public_id=id)
    if how == "comment":
        actions.comment(user, request, "Looking at this")
    else:
        (actions.release if hasattr(request, "claim") else actions.claim)(user, request)


def flood(name, count):
    """Raises and cancels `count` requests, each in a commit of its own."""
    from reviewhub.approvals.actions import cancel_requests
    from reviewhub.approvals.models import ApprovalRequest

    for _ in range(count):
        raised = ApprovalRequest.objects.filter(public_id=outside(name))
        cancel_requests(_user(name).actor, raised, "")


def outside_rolled_back(name):
    from django.db import transaction

    with transaction.atomic():
        outside(name)
        transaction.set_rollback(True)


def session_for(name):
    from django.test import Client

    client = Client()
    client.force_login(_user(name))
    return client.session.session_key


def sign_out(session):
    from django.contrib.sessions.models import Session

    Session.objects.filter(pk=session).delete()


def change(name, role=None, **fields):
    """Straight in the database, so that no audit event gives the socket a clue."""
    user = _user(name)
    type(user).objects.filter(pk=user.pk).update(**fields)
    if role:
        user.memberships.update(role=role)


def stream(thread, text):
    from reviewhub.core import bus

    bus.hint(thread, "text", text)


def rest_of_the_hub(name, thread):
    """Gives every page something to show, and returns the addresses that no page links to."""
    from django.contrib.auth.tokens import default_token_generator
    from django.utils.http import urlsafe_base64_encode

    from reviewhub.approvals.actions import halt, save_rule
    from reviewhub.runner.actions import fork_thread
    from reviewhub.runtime.gate.rules.spec import Spec
    from reviewhub.threads.models import Thread

    change(name, is_superuser=True)
    user, thread = _user(name), Thread.objects.get(public_id=thread)
    team = thread.team
    save_rule(user, Spec("Not pay", team.slug, "deny", "worker", "pay"))
    halt(user, team, "careful", "An incident")
    fork = fork_thread(user, thread, thread.head)
    reset = [urlsafe_base64_encode(b"%d" % user.pk), default_token_generator.make_token(user)]
    return [
        f"/threads/{fork.public_id}/",
        f"/rules/dry-run/?team={team.slug}&tool=push",
        "/accounts/reset/",
        "/accounts/reset/{}/{}/".format(*reset),
        "/threads/no-such-thread/",
        "/no-such-page/",
    ]
