import gc
import logging
import os
import secrets
import signal
import socket
import sys
import threading
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import connection

from reviewhub.core import chores, db
from reviewhub.runner import clients, sqlite_queue, tool_logs
from reviewhub.runner.catalog import catalog
from reviewhub.runner.signals import starting
from reviewhub.runner.workers import WorkerPool

log = logging.getLogger("reviewhub.runner")


class Command(BaseCommand):
    help = "Run agents. On SIGTERM or Ctrl-C, finish the nodes under way and exit."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--workers",
            type=int,
            default=256,
            help="How many threads may run at once. One more worker for every eight, and at least "
            "two, are reserved for decisions.",
        )

    def handle(self, *, workers: int, **_: Any) -> None:
        if workers < 1:
            raise CommandError("--workers must be 1 or more.")
        starting.send(None)
        stopping = threading.Event()

        def stop(*_: object) -> None:
            if stopping.is_set():
                os._exit(1)  # asked twice; the next runner finds any open attempt
            stopping.set()

        signal.signal(signal.SIGTERM, stop)
        signal.signal(signal.SIGINT, stop)
        # A container comes back with the same host name and process id.
        name = f"{socket.gethostname()[:100]}:{os.getpid()}:{secrets.token_hex(3)}"
        offered = ", ".join([*catalog().agents, *catalog().toolboxes])
        log.info("Runner %s offers: %s", name, offered or "no agents")
        threading.Thread(target=_warm_up, daemon=True).start()
        db.release()  # an agent's file may have used the database
        chores.start(stopping)
        pool = WorkerPool(name, workers, stopping)
        with tool_logs.kept():
            _serve(pool)
        if not pool.wait_for_hung_bodies():
            log.warning("Stopping with %d hung bodies still running", len(pool.hung.all()))
            sys.stdout.flush()
            os._exit(0)  # a normal exit would wait for their OS threads


def _serve(pool: WorkerPool) -> None:
    if connection.vendor == "postgresql":
        from reviewhub.runner import postgres_queue  # slow to import, and of no use on SQLite

        postgres_queue.serve(pool)
    else:
        sqlite_queue.serve(pool)


def _warm_up() -> None:
    if clients.has_key():
        clients.claude()
    gc.freeze()  # or each full collection would walk all that is imported, and stall every thread
