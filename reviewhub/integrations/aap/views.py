"""The protocol's operations. A view that does not wait is a plain function, run on a worker."""

import asyncio
import json
import logging
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from inspect import iscoroutinefunction
from typing import Any

from django.db import InterfaceError, OperationalError

from reviewhub.audit import trail
from reviewhub.integrations.aap import actions, protocol, receipts, webhooks
from reviewhub.integrations.aap.access import instance_for, team_for
from reviewhub.integrations.aap.models import Instance, Receipt
from reviewhub.integrations.outside import access, waiting
from reviewhub.integrations.outside import actions as calls
from reviewhub.integrations.outside.models import OutsideCall
from reviewhub.integrations.outside.refusals import Clash
from reviewhub.integrations.outside.serving import Answer, Incoming, work
from reviewhub.refusals import Invalid, NotFound, Refusal

log = logging.getLogger(__name__)

LONGEST_POLL = 30
# Apart from the other workers, so that slow receivers hold up no approval.
_VERIFIERS = ThreadPoolExecutor(4, "verifier")
_TYPES = {
    401: "authentication",
    403: "authorization",
    404: "not_found",
    409: "conflict",
    429: "rate_limit",
    500: "internal",
    503: "dependency",
}


@dataclass(frozen=True)
class Path:
    id: str = ""
    team: str = ""


def route(**views: Callable[[Incoming, Path], Any]) -> Any:
    """One path's views by method, with the protocol's errors and its X-Request-ID."""

    async def respond(request: Incoming, **parts: str) -> Answer:
        exchange, path = str(uuid.uuid4()), Path(**parts)
        try:
            if not views:
                raise NotFound("The protocol has no such path. Its paths start /api/aap/v1/.")
            if (view := views.get(request.method)) is None:
                answer = _error(exchange, 405, "method_not_allowed", f"Use {' or '.join(views)}.")
                answer.headers["Allow"] = ", ".join(views)
            elif iscoroutinefunction(view):
                answer = await view(request, path)
            else:
                answer = await work(view, request, path)
        except Invalid as refusal:
            code = "invalid_request" if refusal.code == Invalid.code else refusal.code
            answer = _error(exchange, 400, code, refusal.message)
        except Refusal as refusal:
            answer = _error(exchange, refusal.status, refusal.code, refusal.message)
        except (OperationalError, InterfaceError) as error:
            log.warning("An outside agent found the database unavailable: %s", error)
            answer = _error(exchange, 503, "unavailable", "The hub cannot use its database now.")
        except Exception:
            log.exception("Exchange %s failed", exchange)
            answer = _error(exchange, 500, "internal_error", "The hub's log has the cause.")
        answer.headers["X-Request-ID"] = exchange
        return answer

    return respond


def _error(exchange: str, status: int, code: str, message: str) -> Answer:
    kind = _TYPES.get(status, "invalid_request")
    error = {"type": kind, "code": code, "message": message, "request_id": exchange}
    headers = {"Retry-After": "5"} if status in (429, 503) else {}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return Answer(status, json.dumps({"error": error}), headers)


def create(request: Incoming, path: Path) -> Answer:
    call, new = calls.propose(access.program(request.token), protocol.submission(request))
    return Answer(201 if new else 200, protocol.request_text(call))


async def retrieve(request: Incoming, path: Path) -> Answer:
    call = await work(_call, request, path)
    wait = protocol.seconds("wait", request.query["wait"]) if "wait" in request.query else 0
    if wait and call.pending:
        call = await waiting.decision(call, min(wait, LONGEST_POLL), request.gone)
        if not call.pending:
            await work(access.program, request.token)  # it may have been revoked meanwhile
    else:
        call = await work(calls.review, call)
    return Answer(200, protocol.request_text(call))


def cancel(request: Incoming, path: Path) -> Answer:
    call = calls.review(_call(request, path))
    call = calls.withdraw(call.program.actor, call, "The agent withdrew the request.")
    if call.status != "cancelled":
        raise Clash("already_terminal", "The request was settled before it could be cancelled.")
    return Answer(200, protocol.request_text(call))


def consume(request: Incoming, path: Path) -> Answer:
    call = calls.start(_call(request, path), protocol.idempotency_key(request))
    return Answer(200, protocol.request_text(call))


def report(request: Incoming, path: Path) -> Answer:
    call, outcome = _call(request, path), protocol.read(protocol.Outcome, request.json())
    call = calls.report(call, outcome.status == "succeeded", outcome.note or None)
    return Answer(200, protocol.request_text(call))


def _call(request: Incoming, path: Path) -> OutsideCall:
    return access.call_for(access.program(request.token), protocol.PROTOCOL, path.id)


async def provision(request: Incoming, path: Path) -> Answer:
    user = await work(access.account, request.token)
    team = await work(team_for, user, path.team)
    body = await work(request.json)
    attempt = receipts.Attempt(
        user, f"provision {team.slug}", protocol.idempotency_key(request), body
    )
    if body.get("delivery", "") is None:
        raise Invalid("delivery: leave it out, rather than sending null.")

    def make(setup: protocol.Setup, public_id: uuid.UUID) -> dict[str, Any]:
        instance, token = actions.provision(user, team, public_id, setup)
        return {"instance": protocol.instance_object(instance), "credential": {"token": token}}

    answer, new = await _once(attempt, uuid.uuid4(), make)
    deleted = Instance.objects.filter(public_id=answer["instance"]["id"]).exclude(deleted_at=None)
    if not new and await work(deleted.exists):
        raise Clash("instance_deleted", "The instance that this key made has been deleted.")
    return Answer(201 if new else 200, json.dumps(answer))


def show(request: Incoming, path: Path) -> Answer:
    instance = instance_for(access.account(request.token), path.id, path.team)
    return Answer(200, json.dumps(protocol.instance_object(instance)))


async def update(request: Incoming, path: Path) -> Answer:
    user = await work(access.account, request.token)
    instance = await work(instance_for, user, path.id, path.team)
    if not (body := await work(request.json)):
        raise Invalid("Send instance_name, delivery or both.")
    operation = f"update {instance.public_id}"
    answer, _ = await _once(
        receipts.Attempt(user, operation, protocol.idempotency_key(request), body),
        instance.public_id,
        lambda setup, _: protocol.instance_object(actions.update(user, instance, setup)),
    )
    return Answer(200, json.dumps(answer))


def delete(request: Incoming, path: Path) -> Answer:
    user = access.account(request.token)
    actions.delete(user, instance_for(user, path.id, path.team, deleted=True))
    return Answer(204)


async def _once(
    attempt: receipts.Attempt,
    instance_id: uuid.UUID,
    change: Callable[[protocol.Setup, uuid.UUID], dict[str, Any]],
) -> tuple[dict[str, Any], bool]:
    """Verify the receiver and make the change, or repeat the answer that this key has had."""
    setup = await work(protocol.read, protocol.Setup, attempt.body)
    host = await work(webhooks.host_of, setup.delivery) if setup.delivery else ""
    while (receipt := await work(attempt.claim, host, instance_id)) is None:
        await asyncio.sleep(0.2)
    if receipt.answer:
        return attempt.answer(receipt), False

    @trail.action()
    def commit(receipt: Receipt) -> dict[str, Any]:
        answer = change(setup, receipt.instance_id)
        attempt.keep(receipt, answer)
        return answer

    try:
        if setup.delivery:
            await work(webhooks.verify, setup.delivery, receipt.instance_id, on=_VERIFIERS)
        return await work(commit, receipt), True
    finally:
        await work(receipts.release, receipt)
