"""The protocol's objects. They have no unknown fields and no nulls, in either direction."""

import json
import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeVar

from django.http import HttpRequest
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from reviewhub.integrations.aap.models import Instance
from reviewhub.integrations.outside.actions import Submission
from reviewhub.integrations.outside.json_http import json_body
from reviewhub.integrations.outside.models import OutsideCall
from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.gate.steering import reason_or_advice

PROTOCOL = "aap"
_DURATION = re.compile(r"([1-9][0-9]*)([smh])")
_UUID = r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"
# Where the SDK's adapters name their run: in the context, or in its `resume`.
_SESSION_KEYS = ("session_id", "thread_id", "conversation_id", "run_id")

Name = Annotated[str, Field(min_length=1, max_length=200)]


class Rejected(Invalid):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class NewRequest(Strict):
    tool: str
    server: Name = ""
    arguments: dict[str, Any]
    timeout: str
    agent_reasoning: str = ""
    context: dict[str, Any] = {}


class Outcome(Strict):
    status: Literal["succeeded", "failed"]
    note: Annotated[str, Field(max_length=10_000)] = ""


class Delivery(Strict):
    type: Literal["webhook"]
    url: Annotated[str, Field(max_length=2048)]
    registration_id: Annotated[str, Field(pattern=_UUID)]
    signing_secret: Annotated[str, Field(pattern=r"^whsec_[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=$")]


class Setup(Strict):
    instance_name: Name = ""
    delivery: Delivery | None = None
    owner: Name | None = None  # a username; the protocol has no such field


Shape = TypeVar("Shape", bound=Strict)


def read(shape: type[Shape], body: dict[str, Any]) -> Shape:
    codec.check_input(body, "The body")
    try:
        return shape.model_validate(body)
    except ValidationError as error:
        # Its own text would repeat the input, which may be a secret.
        problems = {".".join(map(str, e["loc"]))[:100]: e["msg"] for e in error.errors()[:5]}
    message = " ".join(f"{where}: {what}." for where, what in problems.items())
    if "delivery.type" in problems and "type" in body["delivery"]:
        raise Rejected("unsupported_delivery_type", message)
    raise Invalid(message)


def seconds(name: str, text: str) -> int:
    if not (found := _DURATION.fullmatch(text)):
        raise Invalid(f"{name} must be a whole number with a unit, such as 30s, 10m or 24h.")
    return int(found[1][:9]) * {"s": 1, "m": 60, "h": 3600}[found[2]]  # nine digits top any limit


def idempotency_key(request: HttpRequest) -> str:
    if key := request.headers.get("idempotency-key"):
        return key
    raise Invalid("This needs an Idempotency-Key header.")


def submission(request: HttpRequest) -> Submission:
    key, body = idempotency_key(request), json_body(request)
    sent = read(NewRequest, body)
    resume = sent.context.get("resume")
    places = [sent.context, resume if isinstance(resume, dict) else {}]
    # The SDK's own bookkeeping tells a reviewer nothing.
    context = {k: v for k, v in sent.context.items() if k not in ("call_id", "resume")}
    cwd = _first(places, ("cwd",))
    if context.get("cwd") == cwd:
        del context["cwd"]
    details = {"server": sent.server, "cwd": cwd, "context": context}
    return Submission(
        PROTOCOL,
        key,
        codec.digest(body).hex(),
        _first(places, _SESSION_KEYS),
        sent.tool,
        sent.arguments,
        seconds("timeout", sent.timeout),
        {name: value for name, value in details.items() if value},
        sent.agent_reasoning,
        starts_later=True,
        text=request.body.decode().strip(),
    )


def _first(places: list[dict[str, Any]], keys: tuple[str, ...]) -> str:
    values = (place.get(key) for place in places for key in keys)
    return next((str(value) for value in values if value and type(value) in (str, int)), "")


def timestamp(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"


def request_text(call: OutsideCall) -> str:
    status = "approved" if call.allowed else str(call.status)
    state: dict[str, Any] = {
        "id": str(call.public_id),
        "status": status,
        "created_at": timestamp(call.created_at),
        "deadline_at": timestamp(call.deadline),
    }
    if call.decided_at:
        state["decision"] = _present(
            status=status,
            note=_decision_note(call),
            decided_at=timestamp(call.decided_at),
            expires_at=call.allowed and timestamp(call.start_by),
        )
    if call.started_at:
        outcome = call.reported_at and _present(
            status="succeeded" if call.outcome["succeeded"] else "failed",
            note=call.outcome["result"],
            reported_at=timestamp(call.reported_at),
        )
        state["consumption"] = _present(consumed_at=timestamp(call.started_at), outcome=outcome)
    # Clients compare the echo digit for digit, so the submission goes back as the text it came in.
    return f"{call.submission[:-1]},{json.dumps(state)[1:]}"


def _decision_note(call: OutsideCall) -> str:
    """The protocol has this one place for a reason and a note alike."""
    reason = reason_or_advice(call.reason) if call.status == "denied" else call.reason
    return "\n".join(filter(None, dict.fromkeys((reason, call.note_to_agent))))


def instance_object(instance: Instance) -> dict[str, Any]:
    endpoint = instance.endpoint
    delivery = endpoint and {
        "type": "webhook",
        "url": endpoint.url,
        "registration_id": instance.registration_id,
    }
    return _present(id=str(instance.public_id), name=instance.name, delivery=delivery)


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
