"""Follows one of the hub's threads in a terminal, and takes its decisions there."""

import os
import signal
import threading
import time

from reviewhub.accounts.models import User
from reviewhub.approvals.actions import decide
from reviewhub.approvals.models import ApprovalRequest, RequestStatus
from reviewhub.demo.prompts import read_choice
from reviewhub.demo.terminal import say, show, show_card, show_message
from reviewhub.refusals import Refusal
from reviewhub.runner.actions import edit_state
from reviewhub.runner.advance import run_claimed
from reviewhub.runner.breakpoint_cards import names_no_node
from reviewhub.runner.chores import wake_due_threads
from reviewhub.runner.lease import claim
from reviewhub.runner.models import Runner
from reviewhub.threads import history
from reviewhub.threads.models import Status, Thread

_POLL_SECONDS = 0.1


class Chat:
    def __init__(self, user: User, thread: Thread, *, transcript: bool) -> None:
        self._user = user
        self._pk = thread.pk
        self._transcript = transcript
        self._head = self._messages = 0
        self._note = ""
        self._left: set[int] = set()  # requests that now wait for somebody else

    def follow(self) -> Thread:
        """Until the thread ends."""
        while True:
            thread = Thread.objects.get(pk=self._pk)
            self._show_news(thread)
            if not thread.active:
                return thread
            if thread.status != Status.WAITING and self._stand_in(thread):
                continue
            pending = thread.requests.filter(status=RequestStatus.PENDING)
            request = pending.exclude(pk__in=self._left).order_by("pk").first()
            # After a change of state, a runner has yet to tell which node the breakpoint is before.
            if request and (thread.status == Status.WAITING or not names_no_node(request)):
                self._show_news(Thread.objects.get(pk=self._pk))
                self._put(request, thread)
                continue
            if thread.wake_at:
                wake_due_threads()
            time.sleep(_POLL_SECONDS)

    def _stand_in(self, thread: Thread) -> bool:
        """Do the runner's work on this one thread, if there is no runner."""
        if Runner.objects.live().exists():
            return False
        claimed = claim(thread.pk, "", by_force=True)
        if claimed is None:
            return False
        draining = threading.Event()

        def stop(*_: object) -> None:
            if draining.is_set():
                os._exit(130)  # asked twice; whoever goes on finds any open attempt
            draining.set()

        # KeyboardInterrupt inside a tool would fail the thread. This lets its node finish.
        previous = signal.signal(signal.SIGINT, stop)
        try:
            run_claimed(claimed, draining)
        finally:
            signal.signal(signal.SIGINT, previous)
        if draining.is_set():
            raise KeyboardInterrupt
        return True

    def _show_news(self, thread: Thread) -> None:
        if self._transcript and thread.head != self._head:
            messages = history.state_of(thread)["messages"]
            for message in messages[self._messages :]:
                show_message(message, f"{thread.agent}{' (scripted)' if thread.scripted else ''}")
            self._head, self._messages = thread.head, len(messages)
        if thread.note and thread.note != self._note:
            show("Waiting", thread.note)
        self._note = thread.note

    def _put(self, request: ApprovalRequest, thread: Thread) -> None:
        show_card(request)
        shown = request.note, request.details
        while request.pending and request.pk not in self._left:
            if (request.note, request.details) != shown:
                return  # so that the card is shown again, as it now reads
            try:
                self._decide(request, thread)
            except Refusal as refusal:
                say(refusal.message)
            request.refresh_from_db()
        if request.pending:
            say("Waiting for someone else to decide.")

    def _decide(self, request: ApprovalRequest, thread: Thread) -> None:
        choice = read_choice(request)
        thread = Thread.objects.get(pk=thread.pk)
        if choice["decision"] == "state":
            show("State", history.state_of(thread, thread.tip))
        elif choice["decision"] == "edit_state":
            edit_state(self._user, thread, replace=choice["replace"])
        else:
            if choice["decision"] != "wait":
                decide(self._user, request, **choice, channel="terminal")
            self._left.add(request.pk)
