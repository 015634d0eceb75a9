"""Waiting agents cost the web process a socket each, and nothing more."""

import json
import os
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest
from django.test import Client

from reviewhub.accounts.models import User
from reviewhub.audit import trail
from reviewhub.integrations.outside import actions

pytestmark = pytest.mark.postgres  # where connections are scarce

POLLS, REQUESTS = 500, 25  # a poll costs the same whichever request it waits on


def propose_many(name):
    program, text = User.objects.get(username=name), '{"tool": "refund"}'
    with trail.action():
        sent = (
            actions.Submission("aap", str(n), "", "one", "refund", {}, 600, text=text)
            for n in range(REQUESTS)
        )
        return [str(actions.propose(program, each)[0].public_id) for each in sent]


def session_of(name):
    client = Client()
    client.force_login(User.objects.get(username=name))
    return "; ".join(f"{key}={cookie.value}" for key, cookie in client.cookies.items())


def held_by(process):
    """Its threads, and its open files and sockets."""
    return [len(os.listdir(f"/proc/{process.pid}/{kind}")) for kind in ("task", "fd")]


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="counts threads through /proc")
def test_500_long_polls_hold_no_thread_or_connection_and_pages_still_load(desk):
    hub = desk.hub
    ids, cookie = hub.call(propose_many, desk.program.name), hub.call(session_of, desk.admin.name)
    ids *= POLLS // REQUESTS
    threads, files = held_by(hub.web)
    with ExitStack() as stack:
        polls = [stack.enter_context(closing(HTTPConnection("127.0.0.1", hub.port))) for _ in ids]
        for poll, id in zip(polls, ids, strict=True):
            headers = {"Authorization": f"Bearer {desk.program.token}"}
            poll.request("GET", f"/api/aap/v1/requests/{id}?wait=30s", headers=headers)
        for _ in range(2):  # the workers take polls in turn, so after these all are waiting
            desk.send("GET", "/v1/requests/unknown?wait=1s", timeout=None)

        inbox = desk.http.get(hub.url, headers={"Cookie": cookie}, timeout=None)
        assert inbox.status_code == 200 and f"row-{ids[0]}" in inbox.text
        threads_now, files_now = held_by(hub.web)
        assert threads_now - threads < 15
        assert files_now - files - POLLS < 40  # a database connection is a file or a socket too

        desk.api.timeout = None
        desk.api.decide({"id": ids[0]}, "allow_session")
        statuses = [json.load(poll.getresponse())["status"] for poll in polls]
    for id, status in zip(ids, statuses, strict=True):
        # On a very busy machine a poll can run out first, and its agent then asks again.
        assert status == "approved" or desk.client.get(id).status == "approved"
