"""The protocol's operations, as Django views. Only `long_poll` is served ahead of Django."""

import json
import logging
import time
import uuid
from collections.abc import Callable
from typing import Any

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse

from reviewhub.audit import trail
from reviewhub.core import db
from reviewhub.integrations.aap import actions, protocol, receipts, webhooks
from reviewhub.integrations.aap.access import instance_for, team_for
from reviewhub.integrations.aap.models import Instance
from reviewhub.integrations.outside import access, waiting
from reviewhub.integrations.outside import actions as calls
from reviewhub.integrations.outside.json_http import json_body, json_response
from reviewhub.integrations.outside.models import OutsideCall
from reviewhub.integrations.outside.refusals import Clash
from reviewhub.refusals import Invalid, Refusal

log = logging.getLogger(__name__)

LONGEST_POLL = 30
_TYPES = {
    401: "authentication",
    403: "authorization",
    404: "not_found",
    409: "conflict",
    429: "rate_limit",
    500: "internal",
    503: "dependency",
}


def route(**views: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """One path's views by method. Whatever they raise becomes one of the protocol's errors."""

    def respond(request: HttpRequest, **parts: str) -> HttpResponse:
        if not views:
            message = "The protocol has no such path. Its paths start /api/aap/v1/."
            return _error(404, "not_found", message)
        if request.method not in views:
            response = _error(405, "method_not_allowed", f"Use {' or '.join(views)}.")
            response["Allow"] = ", ".join(views)
            return response
        try:
            return views[request.method](request, **parts)
        except Exception as error:
            return _error_for(error)

    return respond


def _response(text: str, status: int = 200, request_id: str = "") -> HttpResponse:
    return json_response(text, status, {"X-Request-ID": request_id or str(uuid.uuid4())})


def _error_for(error: Exception) -> HttpResponse:
    match error:
        case Invalid():
            code = "invalid_request" if error.code == Invalid.code else error.code
            return _error(400, code, error.message)
        case Refusal():
            return _error(error.status, error.code, error.message)
        case OperationalError() | InterfaceError():
            log.warning("An outside agent found the database unavailable: %s", error)
            return _error(503, "unavailable", "The hub cannot use its database now.")
    response = _error(500, "internal_error", "The hub's log has the cause.")
    log.error("Exchange %s failed", response["X-Request-ID"], exc_info=error)
    return response


def _error(status: int, code: str, message: str) -> HttpResponse:
    kind, request_id = _TYPES.get(status, "invalid_request"), str(uuid.uuid4())
    error = {"type": kind, "code": code, "message": message, "request_id": request_id}
    response = _response(json.dumps({"error": error}), status, request_id)
    if status in (429, 503):
        response["Retry-After"] = "5"
    if status == 401:
        response["WWW-Authenticate"] = "Bearer"
    return response


def create(request: HttpRequest, team: str = "") -> HttpResponse:
    call, new = calls.propose(access.program(request), protocol.submission(request))
    return _response(protocol.request_text(call), 201 if new else 200)


def retrieve(request: HttpRequest, id: str, team: str = "") -> HttpResponse:
    return _response(protocol.request_text(calls.refresh(_call(request, id))))


async def long_poll(request: HttpRequest, hung_up: waiting.HungUp, id: str) -> HttpResponse:
    """`retrieve` with `?wait=`: it answers when the call is decided or that time has passed."""
    try:
        call = await waiting.in_worker(_call, request, id)
        seconds = min(protocol.seconds("wait", request.GET.get("wait", "")), LONGEST_POLL)
        if call.pending:
            call = await waiting.decision(call, seconds, hung_up)
            if not call.pending:  # the token may have been revoked during the wait
                await waiting.in_worker(access.program, request)
        return _response(protocol.request_text(call))
    except Exception as error:
        return _error_for(error)


def cancel(request: HttpRequest, id: str, team: str = "") -> HttpResponse:
    call = calls.refresh(_call(request, id))
    call = calls.withdraw(call.program.actor, call, "The agent withdrew the request.")
    if call.status != "cancelled":
        raise Clash("already_terminal", "The request was settled before it could be cancelled.")
    return _response(protocol.request_text(call))


def consume(request: HttpRequest, id: str, team: str = "") -> HttpResponse:
    call = calls.start(_call(request, id), protocol.idempotency_key(request))
    return _response(protocol.request_text(call))


def report(request: HttpRequest, id: str, team: str = "") -> HttpResponse:
    call, outcome = _call(request, id), protocol.read(protocol.Outcome, json_body(request))
    call = calls.report(call, outcome.status == "succeeded", outcome.note or None)
    return _response(protocol.request_text(call))


def _call(request: HttpRequest, id: str) -> OutsideCall:
    return access.call_for(access.program(request), protocol.PROTOCOL, id)


def provision(request: HttpRequest, team: str = "") -> HttpResponse:
    user = access.account(request)
    chosen, body = team_for(user, team), json_body(request)
    key = protocol.idempotency_key(request)
    if body.get("delivery", "") is None:
        raise Invalid("delivery: leave it out, rather than sending null.")

    def make(setup: protocol.Setup, public_id: uuid.UUID) -> dict[str, Any]:
        instance, token = actions.provision(user, chosen, public_id, setup)
        return {"instance": protocol.instance_object(instance), "credential": {"token": token}}

    attempt = receipts.Attempt(user, f"provision {chosen.slug}", key, body)
    answer, new = _once(attempt, uuid.uuid4(), make)
    deleted = Instance.objects.filter(public_id=answer["instance"]["id"]).exclude(deleted_at=None)
    if not new and deleted.exists():
        raise Clash("instance_deleted", "The instance that this key made has been deleted.")
    return _response(json.dumps(answer), 201 if new else 200)


def show(request: HttpRequest, id: str, team: str = "") -> HttpResponse:
    instance = instance_for(access.account(request), id, team)
    return _response(json.dumps(protocol.instance_object(instance)))


def update(request: HttpRequest, id: str, team: str = "") -> HttpResponse:
    user = access.account(request)
    instance = instance_for(user, id, team)
    if not (body := json_body(request)):
        raise Invalid("Send at least one of instance_name, delivery and owner.")
    operation = f"update {instance.public_id}"
    answer, _ = _once(
        receipts.Attempt(user, operation, protocol.idempotency_key(request), body),
        instance.public_id,
        lambda setup, _: protocol.instance_object(actions.update(user, instance, setup)),
    )
    return _response(json.dumps(answer))


def delete(request: HttpRequest, id: str, team: str = "") -> HttpResponse:
    user = access.account(request)
    actions.delete(user, instance_for(user, id, team, deleted=True))
    return _response("", 204)


def _once(
    attempt: receipts.Attempt,
    instance_id: uuid.UUID,
    change: Callable[[protocol.Setup, uuid.UUID], dict[str, Any]],
) -> tuple[dict[str, Any], bool]:
    """Verify the receiver and make the change, or repeat the answer that this key has had."""
    setup = protocol.read(protocol.Setup, attempt.body)
    host = webhooks.host_of(setup.delivery) if setup.delivery else ""
    while (receipt := attempt.claim(host, instance_id)) is None:
        db.release()  # another request with this key is waiting for its receiver
        time.sleep(0.2)
    if receipt.answer:
        return attempt.answer(receipt), False
    try:
        if setup.delivery:
            webhooks.verify(setup.delivery, receipt.instance_id)
        with trail.action():
            answer = change(setup, receipt.instance_id)
            attempt.keep(receipt, answer)
        return answer, True
    finally:
        receipts.release(receipt)
