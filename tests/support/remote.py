"""Runs functions inside a Django process that is attached to a hub's database."""

import os
import pickle
import subprocess
import sys
import threading
import traceback
from contextlib import suppress

from tests.support.processes import ROOT


class Remote:
    def __init__(self, env, log):
        self._lock = threading.Lock()
        self._log = log
        with log.open("ab") as stderr:
            self._child = subprocess.Popen(
                [sys.executable, "-m", __name__],
                env=env,
                cwd=ROOT,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
            )

    def call(self, function, *args, **kwargs):
        with self._lock:
            try:
                pickle.dump(pickle.dumps((function, args, kwargs)), self._child.stdin)
                self._child.stdin.flush()
                failure, result = pickle.load(self._child.stdout)
            except (EOFError, BrokenPipeError):
                failure, result = self._log.read_text(), None
        assert failure is None, failure
        return pickle.loads(result)

    def close(self):
        self._child.kill()
        with suppress(BrokenPipeError):
            self._child.communicate()


def add_account(name, role, team, password=None, **fields):
    """Make an account without an audit event, and return its bearer token."""
    from reviewhub.accounts import tokens
    from reviewhub.accounts.models import Membership, Team, Token, User

    team, _ = Team.objects.get_or_create(slug=team, defaults={"name": team.title()})
    user = User.objects.create_user(name, password=password, **fields)
    Membership.objects.create(user=user, team=team, role=role)
    raw = tokens.generate()
    Token.objects.create(user=user, name="test", prefix=raw[:8], digest=tokens.digest(raw))
    return raw


def _serve():
    import django
    from django.db import connection

    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a stray print must not end up among the replies
    django.setup()
    while sys.stdin.buffer.peek(1):
        request = pickle.load(sys.stdin.buffer)
        try:
            function, args, kwargs = pickle.loads(request)
            reply = None, pickle.dumps(function(*args, **kwargs))
        except Exception:
            reply = traceback.format_exc(), None
        connection.close()
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    _serve()
