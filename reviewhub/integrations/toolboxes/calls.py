"""The life of a client's call: begun or found again, waited for, and collected or withdrawn.

Only `start_call` and `withdraw_unbegun`, of the runner's actions, change what runs. The rest is
bookkeeping of who is still owed a result.
"""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac

from reviewhub.accounts.models import User
from reviewhub.audit import trail
from reviewhub.integrations.outside.access import team_of
from reviewhub.integrations.toolboxes.models import Cancellation, State, ToolboxCall, ToolboxRequest
from reviewhub.refusals import Conflict
from reviewhub.runner.actions.ending import withdraw_unbegun
from reviewhub.runner.actions.starting import start_call
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import CLOCK, Actor
from reviewhub.runtime.definitions.loader import Offered
from reviewhub.threads.models import Thread

_WANTED_FOR = timedelta(minutes=5)  # after a client was last heard of
_RESULT_KEPT_FOR = timedelta(days=1)  # for a client that was not there when it came
_READ_KEPT_FOR = timedelta(minutes=1)
_WANTING = (State.WAITING, State.AWAY)
_MOST_TRIES = 5  # at starting a call that other requests keep starting first
_ERASED = (
    "This call was sent before and has started, but an admin erased its record, so there is no "
    "result. Find out whether it took effect. Sending it once more would run it again."
)


@dataclass(frozen=True)
class Client:
    program: User
    toolbox: Offered
    session: str  # the client's own name for its session. Empty if it has none
    name: str = ""  # what it calls itself

    @property
    def shared_session(self) -> str:
        """The key of its grants. Another program cannot join it by sending the same name."""
        digest = codec.digest(self.program.pk, self.toolbox.name, self.session).hex()
        return f"toolbox:{digest}"

    def key_of(self, request_id: Any) -> str:
        return "" if request_id is None else codec.digest(self.shared_session, request_id).hex()


def begin(
    client: Client, tool: str, arguments: dict[str, Any], request_id: Any = None
) -> tuple[ToolboxRequest, bool]:
    """The request, and whether to tell its client that the result is an earlier request's.

    `request_id` is given only where the protocol makes it unique in the session.
    """
    codec.check_input(arguments, "The arguments")
    key = client.key_of(request_id)
    cancellations = Cancellation.objects.filter(key=key)
    if key and cancellations.exists():
        raise Conflict("This request was cancelled.")
    request = ToolboxRequest(session=client.shared_session, key=key)
    is_repeat = _join_or_start(request, client, tool, arguments)
    if key and cancellations.exists():  # it came meanwhile, and may not have found the request
        hang_up(request, client.program.actor)
    return request, is_repeat


def _join_or_start(
    request: ToolboxRequest, client: Client, tool: str, arguments: dict[str, Any]
) -> bool:
    program, toolbox = client.program, client.toolbox
    asked = codec.digest(program.pk, toolbox.name, tool, arguments)
    # Keyed, or a short secret among the arguments could be guessed from it.
    fingerprint = salted_hmac(__name__, asked, algorithm="sha256").hexdigest()
    if Cancellation.objects.filter(key=_erased_key(fingerprint)).delete()[0]:
        raise Conflict(_ERASED)
    only_reads = toolbox.target._tools[tool]._declared.read_only
    call = {"tool": tool, "arguments": arguments, "client": program.username}
    context = {"client": client.name} if client.name else {}

    def tie_to(thread: Thread) -> None:
        request.call = ToolboxCall.objects.create(
            thread=thread, fingerprint=fingerprint, wanted_until=timezone.now() + _WANTED_FOR
        )
        request.save()

    for tries_left in reversed(range(_MOST_TRIES)):
        with transaction.atomic():
            if earlier := _earlier_call(request, fingerprint, only_reads):
                return _join(request, earlier)
        try:
            start_call(program, team_of(program), toolbox, call, request.session, context, tie_to)
            break
        except IntegrityError:
            if not tries_left:
                raise
    return False


def _earlier_call(
    request: ToolboxRequest, fingerprint: str, only_reads: bool
) -> ToolboxCall | None:
    """That of the same request, or else one whose result is owed to its session or to anyone."""
    calls = ToolboxCall.objects.select_for_update(of=["self"]).select_related("thread")
    same = calls.filter(fingerprint=fingerprint)
    if request.key and (call := same.filter(requests__key=request.key).first()):
        return call
    open_here = ToolboxRequest.objects.filter(session=request.session).exclude(state=State.CLOSED)
    for owed in (same.filter(pk__in=open_here.values("call")), same.filter(owed=True)):
        for call in owed.order_by("-pk"):
            if call.thread.active or _is_result_kept(call, only_reads):
                return call
            _close(call)
    return None


def _is_result_kept(call: ToolboxCall, only_reads: bool) -> bool:
    """Reading again is safe, so a reading is kept only for a client that was told to come back."""
    age = timezone.now() - call.thread.updated_at
    if only_reads:
        return age < _READ_KEPT_FOR and call.requests.filter(state=State.AWAY).exists()
    return age < _RESULT_KEPT_FOR


def _join(request: ToolboxRequest, call: ToolboxCall) -> bool:
    """True if it is not simply a client coming back to a call that is still open."""
    has_twin = call.requests.filter(state=State.WAITING).exists()
    replaced = call.requests.filter(session=request.session, state__in=[State.AWAY, State.LEFT])
    replaced.update(state=State.CLOSED)
    request.call = call
    request.save()
    keep_waiting(request)
    return has_twin or not call.thread.active


def keep_waiting(request: ToolboxRequest) -> None:
    _call_of(request).update(wanted_until=timezone.now() + _WANTED_FOR)


def come_back_later(request: ToolboxRequest) -> None:
    """The client is about to be told to send the call again."""
    ToolboxRequest.objects.filter(pk=request.pk, state=State.WAITING).update(state=State.AWAY)


@transaction.atomic
def collect(request: ToolboxRequest) -> None:
    """From now on the same arguments are a new call, except from a session that is still owed."""
    _call_of(request).update(owed=False, wanted_until=None)
    own = ToolboxRequest.objects.filter(call=request.call_id, session=request.session)
    own.update(state=State.CLOSED)


def hang_up(request: ToolboxRequest, by: Actor) -> None:
    _leave(ToolboxRequest.objects.filter(pk=request.pk), by)


def cancel(client: Client, request_id: Any) -> None:
    if key := client.key_of(request_id):
        Cancellation.objects.create(key=key)
        _leave(ToolboxRequest.objects.filter(key=key), client.program.actor)


def end_session(client: Client) -> None:
    if client.session:
        own = ToolboxRequest.objects.filter(session=client.shared_session)
        _leave(own.exclude(state=State.CLOSED), client.program.actor)


def _leave(requests: QuerySet[ToolboxRequest], by: Actor) -> None:
    if requests.filter(state__in=_WANTING).update(state=State.LEFT):
        calls = ToolboxCall.objects.filter(pk__in=requests.values("call"))
        _give_up(calls.exclude(requests__state__in=_WANTING), by)


def give_up_forgotten() -> None:
    """Those whose client never came back, or whose web process ended while it waited."""
    _give_up(ToolboxCall.objects.filter(wanted_until__lt=timezone.now()), CLOCK)
    Cancellation.objects.filter(at__lt=timezone.now() - _WANTED_FOR).delete()


def _give_up(calls: QuerySet[ToolboxCall], by: Actor) -> None:
    """Cancel these calls, for which their clients have stopped waiting.

    A call that has already started runs on, and its result is kept for the client.
    """
    threads = Thread.objects.select_for_update(no_key=True, of=["self"]).select_related("team")
    for call in calls:
        with trail.action():
            thread = threads.filter(pk=call.thread_id).first()
            # Locked first and checked second, in case its client has just come back.
            ToolboxCall.objects.select_for_update().filter(pk=call.pk).first()
            is_unwanted = calls.filter(pk=call.pk).update(wanted_until=None)
            if is_unwanted and thread and thread.active and withdraw_unbegun(by, thread):
                _close(call)


def warn_of_erasure(threads: list[Thread]) -> None:
    """Have a client that comes back for one of their results told, and its call not run again."""
    begun = ToolboxCall.objects.filter(thread__in=threads, thread__calls__attempts__gt=0)
    awaited = begun.filter(Q(owed=True) | Q(requests__state__in=[*_WANTING, State.LEFT]))
    # Dated ahead, so that it is kept for as long as the result would have been.
    until = timezone.now() + _RESULT_KEPT_FOR
    for fingerprint in set(awaited.values_list("fingerprint", flat=True)):
        Cancellation.objects.create(key=_erased_key(fingerprint), at=until)


def _erased_key(fingerprint: str) -> str:
    return codec.digest("erased", fingerprint).hex()


def _close(call: ToolboxCall) -> None:
    ToolboxCall.objects.filter(pk=call.pk).update(owed=False)
    call.requests.update(state=State.CLOSED)


def _call_of(request: ToolboxRequest) -> QuerySet[ToolboxCall]:
    return ToolboxCall.objects.filter(pk=request.call_id)
