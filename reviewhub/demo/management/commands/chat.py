import io
import shlex
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from django.db import connection

from reviewhub.accounts.models import User
from reviewhub.demo.chat import Chat
from reviewhub.demo.prompts import parse_json, read
from reviewhub.demo.seed import write_samples
from reviewhub.demo.terminal import safe, say, show
from reviewhub.refusals import Invalid, Refusal
from reviewhub.runner.actions import continue_thread, start_thread
from reviewhub.runner.catalog import agent_named
from reviewhub.runner.signals import starting
from reviewhub.runtime.basics import codec
from reviewhub.runtime.definitions.agent import Agent
from reviewhub.threads import history
from reviewhub.threads.access import thread_for
from reviewhub.threads.models import Status, Thread


class Command(BaseCommand):
    help = "Run a thread and take its decisions in the terminal. They are audited like any other."
    thread: Thread | None = None

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("agent")
        parser.add_argument("input", nargs="?", help="text for an agent, JSON for a graph")
        parser.add_argument("--user", help="who starts and decides; needed if there are several")
        parser.add_argument("--team", help="needed if the user is in several")
        parser.add_argument("--thread", help="go on with this thread instead of starting one")
        parser.add_argument("--demo", action="store_true", help="use the scripted model if no key")

    def handle(self, *, agent: str, input: str | None, demo: bool, **options: Any) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        starting.send(None)
        if demo:
            settings.REVIEWHUB_DEMO = True
            if not (workspace := Path(settings.REVIEWHUB_HOME, "workspace")).exists():
                write_samples(workspace)
        try:
            user = _person(options["user"])
            if options["thread"]:
                self.thread = thread_for(user, options["thread"])
                if self.thread.agent != agent:
                    raise Invalid(f"That is a thread of {self.thread.agent}, not of {agent}.")
            self._converse(user, agent, input, options["team"])
        except Refusal as refusal:
            raise CommandError(safe(refusal.message)) from None
        except (EOFError, KeyboardInterrupt):
            say()
        if self.thread:
            self._leave(Thread.objects.get(pk=self.thread.pk))

    def _converse(self, user: User, agent: str, text: str | None, team: str | None) -> None:
        talks = isinstance(agent_named(agent).target, Agent)
        if self.thread is None:
            text = text or read("you: " if talks else "Input, as a JSON object [{}]: ")
            self.thread = start_thread(
                user, agent, text if talks else parse_json(text or "{}"), team
            )
        elif text:
            continue_thread(user, self.thread, text if talks else parse_json(text))
        scripted = ", on a scripted model" if self.thread.scripted else ""
        say(f"Thread {self.thread.public_id}, as {user.username}{scripted}.")
        chat = Chat(user, self.thread, transcript=talks)
        while (thread := chat.follow()).status == Status.DONE:
            if not talks:
                for name, value in history.state_of(thread).items():
                    show(name, value)
            if not talks or not (text := read("you (or Enter to leave): ")):
                return
            continue_thread(user, thread, text)

    def _leave(self, thread: Thread) -> None:
        if thread.status == Status.FAILED:
            raise CommandError(safe(f"The thread failed. {thread.error}"))
        say(f"The thread is {thread.status}. {thread.error}".strip())
        if thread.active:
            again = shlex.join(["chat", thread.agent, "--thread", thread.public_id])
            say(f"Go on in the inbox, or with: {again}")


def _person(name: str | None) -> User:
    if User._meta.db_table not in connection.introspection.table_names():
        raise Invalid("This hub is not set up yet. Run `up` once, or `migrate` and `adduser`.")
    people = User.objects.filter(is_active=True, is_program=False)
    found = list((people.filter(username=codec.column_text(name)) if name else people)[:2])
    if len(found) == 1:
        return found[0]
    if found:
        raise Invalid("Say who you are with --user NAME: decisions are recorded under that name.")
    raise Invalid(f"There is no active person{f' {name!r}' if name else ''}. Add one with adduser.")
