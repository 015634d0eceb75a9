"""What `up` runs: `python -m reviewhub.operations.child LIFELINE runner`, or `... web PORT`."""

import logging
import os
import signal
import sys
import threading
import time

DRAIN_SECONDS = 30


def _end_with_parent(lifeline: int) -> None:
    # The read returns when the parent's end of the pipe closes, as it does even on SIGKILL.
    os.read(lifeline, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(DRAIN_SECONDS)
    os.killpg(0, signal.SIGKILL)


def _serve(port: str) -> None:
    from daphne.server import Server  # first, for it installs Twisted's reactor

    from reviewhub.asgi import application

    logging.getLogger("daphne.server").setLevel(logging.WARNING)
    Server(application, endpoints=[f"tcp:port={port}:interface=127.0.0.1"]).run()


def main(lifeline: str, role: str, *arguments: str) -> None:
    threading.Thread(target=_end_with_parent, args=[int(lifeline)], daemon=True).start()
    if role == "web":
        _serve(*arguments)
    else:
        from django.core.management import execute_from_command_line

        execute_from_command_line(["reviewhub", role])


if __name__ == "__main__":
    main(*sys.argv[1:])
