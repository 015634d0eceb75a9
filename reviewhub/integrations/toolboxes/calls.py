"""The life of a client's call: begun or found again, waited for, and collected or withdrawn.

Only `start_call` and `withdraw_unbegun`, of the runner's actions, change what runs. The rest is
bookkeeping on `ToolboxCall`.
"""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac

from reviewhub.accounts.models import User
from reviewhub.audit import trail
from reviewhub.integrations.outside.access import team_of
from reviewhub.integrations.toolboxes.models import ToolboxCall
from reviewhub.runner.actions.ending import withdraw_unbegun
from reviewhub.runner.actions.starting import start_call
from reviewhub.runtime.basics import codec
from reviewhub.runtime.definitions.loader import Offered
from reviewhub.threads.models import Thread

WANTED_FOR = timedelta(minutes=5)  # after a client was last heard of
RESULT_KEPT_FOR = timedelta(days=1)  # for a client that was not there when it came
_READ_KEPT_FOR = timedelta(minutes=1)  # an old reading is no use, and reading again is safe


@dataclass(frozen=True)
class Caller:
    program: User
    toolbox: Offered
    session: str  # the client's own name for its session. Empty if it has none
    client: str = ""  # what it calls itself

    @property
    def shared_session(self) -> str:
        """The key of its grants. Another program cannot join it by sending the same name."""
        digest = codec.digest(self.program.pk, self.toolbox.name, self.session).hex()
        return f"toolbox:{digest}"

    def key_of(self, request_id: Any) -> str:
        return "" if request_id is None else codec.digest(self.shared_session, request_id).hex()


def begin(
    caller: Caller, tool: str, arguments: dict[str, Any], request_id: Any = None
) -> tuple[ToolboxCall, bool]:
    """The call, and whether the client may not expect that an earlier request had begun it.

    `request_id` is given only where the protocol makes it unique in the session.
    """
    codec.check_input(arguments, "The arguments")
    asked = codec.digest(caller.program.pk, caller.toolbox.name, tool, arguments)
    # Keyed, or a short secret among the arguments could be guessed from it.
    fingerprint = salted_hmac(__name__, asked, algorithm="sha256").hexdigest()
    row = ToolboxCall(fingerprint=fingerprint, request_key=caller.key_of(request_id))
    row.wanted_until = timezone.now() + WANTED_FOR
    known = caller.toolbox.target._tools.get(tool)
    kept_for = _READ_KEPT_FOR if known and known._declared.read_only else RESULT_KEPT_FOR

    def tie_to(thread: Thread) -> None:
        row.thread = thread
        row.save()

    call = {"tool": tool, "arguments": arguments, "client": caller.program.username}
    context = {"client": caller.client} if caller.client else {}
    while not (earlier := _join_earlier(row, kept_for)):
        try:
            start_call(
                caller.program,
                team_of(caller.program),
                caller.toolbox,
                call,
                caller.shared_session,
                context,
                tie_to,
            )
        except IntegrityError:
            if not ToolboxCall.objects.filter(fingerprint=fingerprint).exists():
                raise
        else:
            return row, False
    return earlier, earlier.waiters > 0 or not earlier.thread.active


@transaction.atomic
def _join_earlier(new: ToolboxCall, kept_for: timedelta) -> ToolboxCall | None:
    """The call of the same request, or else the same call if its result is still owed."""
    same = ToolboxCall.objects.filter(fingerprint=new.fingerprint)
    rows = same.select_for_update(of=["self"]).select_related("thread")
    row = rows.filter(request_key=new.request_key).first() if new.request_key else None
    row = row or rows.filter(owed=True).first()
    if row is None:
        return None
    is_stale = not row.thread.active and row.thread.updated_at < timezone.now() - kept_for
    if is_stale and not (new.request_key and new.request_key == row.request_key):
        _only(row).update(owed=False)
        return None
    renewed = {"request_key": new.request_key, "wanted_until": new.wanted_until}
    _only(row).update(waiters=F("waiters") + 1, **renewed)
    return row


def keep_waiting(row: ToolboxCall) -> None:
    _only(row).update(wanted_until=timezone.now() + WANTED_FOR)


def come_back_later(row: ToolboxCall) -> None:
    """The client has been told to send the call again."""
    _only(row).update(waiters=F("waiters") - 1, wanted_until=timezone.now() + WANTED_FOR)


def collect(row: ToolboxCall) -> None:
    """From now on the same arguments are a new call."""
    _only(row).update(owed=False, wanted_until=None, waiters=F("waiters") - 1)


def hang_up(row: ToolboxCall) -> None:
    _only(row).update(waiters=F("waiters") - 1)
    _give_up(_only(row).filter(waiters__lte=0))


def cancel(caller: Caller, request_id: Any) -> None:
    if key := caller.key_of(request_id):
        _give_up(ToolboxCall.objects.filter(request_key=key))


def give_up_forgotten() -> None:
    """Those whose client never came back, or whose web process ended while it waited."""
    _give_up(ToolboxCall.objects.filter(wanted_until__lt=timezone.now()))


def _give_up(rows: QuerySet[ToolboxCall]) -> None:
    """A call that has begun goes on, and its result stays owed."""
    threads = Thread.objects.select_for_update(no_key=True, of=["self"]).select_related("team")
    for row in rows:
        with trail.action():
            thread = threads.filter(pk=row.thread_id).first()
            # Read again under the lock, in case its client has just come back.
            if thread and rows.select_for_update().filter(pk=row.pk).first():
                withdrawn = thread.active and withdraw_unbegun(thread)
                _only(row).update(wanted_until=None, **({"owed": False} if withdrawn else {}))


def _only(row: ToolboxCall) -> QuerySet[ToolboxCall]:
    return ToolboxCall.objects.filter(pk=row.pk)
