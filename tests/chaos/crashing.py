"""Lives one approval's life again and again, dying by SIGKILL at each commit in turn.

Each life is a fork of this process, with a thread of its own named for where it dies, such as
`3-after`. What the hub acknowledged before that is printed, a line of JSON each time.
"""

import itertools
import json
import os
import re
import signal
import sys
from contextlib import contextmanager

import django
from django.db import connection


def arm(point, side):
    """Die just before, or just after, this process's commit number `point`."""
    commits = itertools.count()

    @contextmanager
    def committing():
        fatal = next(commits) == point
        if fatal and side == "before":
            os.kill(os.getpid(), signal.SIGKILL)
        yield
        if fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    def statement(execute, sql, *rest):
        writes_alone = not connection.in_atomic_block and re.match(r"\s*(INSERT|UPDATE|DEL)", sql)
        return (committing()(execute) if writes_alone else execute)(sql, *rest)

    connection.execute_wrappers.append(statement)
    connection._commit = committing()(connection._commit)


def live(name):
    from reviewhub.accounts.models import User
    from reviewhub.approvals.actions import decide
    from reviewhub.runner.actions import start_thread
    from reviewhub.runner.advance import advance

    ann = User.objects.get(username="ann")
    thread = start_thread(ann, "clerk", name, public_id=name)
    print(json.dumps([name, "started"]), flush=True)
    advance(thread.pk, "doomed")
    decide(ann, thread.requests.get(), "allow_once")
    print(json.dumps([name, "allowed"]), flush=True)
    advance(thread.pk, "doomed")


def main():
    django.setup()
    from reviewhub.runner import actions, advance, catalog, clients  # noqa: F401
    from reviewhub.runtime.models.claude import Claude
    from reviewhub.runtime.models.interface import DEFAULT_MODEL, Prompt

    # Once, rather than in every life. The forks inherit no connection that they use.
    catalog.catalog()
    clients.claude()
    Claude()(Prompt("clerk", DEFAULT_MODEL, [{"role": "user", "content": "Warm up."}]), len)
    for point in itertools.count():
        for side in ("before", "after"):
            if os.fork() == 0:
                arm(point, side)
                live(f"{point}-{side}")
                os._exit(0)
            code = os.waitstatus_to_exitcode(os.wait()[1])
            if code != -signal.SIGKILL:
                return code  # it has outlived its last commit
            print(json.dumps([f"{point}-{side}", "died"]), flush=True)


if __name__ == "__main__":
    sys.exit(main())
