"""What each error of the Anthropic SDK means for a thread."""

import json
import math
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

import anthropic

from reviewhub.runtime.models.interface import (
    ModelBusy,
    ModelError,
    RateLimited,
    SchemaRefused,
    ThinkingRefused,
    TooLong,
)

_PASSING_STATUSES = {408, 409, 429}
# In the middle of a stream. The names in camel case are Bedrock's.
_RATE_LIMIT_TYPES = {"rate_limit_error", "throttlingException"}
_PASSING_TYPES = {
    *_RATE_LIMIT_TYPES,
    *("overloaded_error", "api_error", "timeout_error", None),
    *("internalServerException", "modelStreamErrorException"),
    *("modelTimeoutException", "serviceUnavailableException"),
}
# The API has no error codes for these, so its words are all there is to go by.
_MENDABLE = {
    r"(prompt|input) is too long|exceeds? (the )?context (limit|window)": TooLong,
    r"signature.*thinking|thinking.? block": ThinkingRefused,
    r"output_config.format|schema is too complex|grammar": SchemaRefused,
}


def translated(error: Exception, credentials: str) -> ModelError:
    """`credentials` names what to check if the API does not accept them."""
    match error:
        case anthropic.APIStatusError():
            return _refusal(error, credentials)
        case anthropic.APITimeoutError():
            return ModelBusy("Anthropic's API stopped answering.")
        case anthropic.APIConnectionError():
            return ModelBusy(f"The connection to Anthropic's API failed: {error.__cause__}")
        case json.JSONDecodeError() | UnicodeDecodeError() | anthropic.APIError():
            return ModelBusy("Anthropic's API sent a stream that could not be read.")
    return ModelError(f"The request could not be sent: {type(error).__name__}: {error}")


def _refusal(error: anthropic.APIStatusError, credentials: str) -> ModelError:
    status, headers = error.status_code, error.response.headers
    said = str(error.api_message or error.message)[:1000]
    cause = error.error_code or error.type or "an error"
    # An error in the middle of a stream comes with the stream's own status, 200.
    midstream = status < 300
    where = "broke off with" if midstream else f"answered {status},"
    message = f"Anthropic's API {where} {cause}: {said}"
    if error.request_id:
        message += f" (request {error.request_id})"
    if "spend_limit" in (error.error_code or ""):
        return ModelError(f"{message} Raise the spend limit, then retry the thread.")
    if status == 401:
        return ModelError(f"{message} Check {credentials}.")
    if status == 413:
        return TooLong(message)
    passing = status in _PASSING_STATUSES or status >= 500
    if midstream:
        passing = error.type in _PASSING_TYPES
    elif advice := headers.get("x-should-retry"):
        passing = advice == "true"
    if passing:
        limited = status == 429 or error.type in _RATE_LIMIT_TYPES
        return (RateLimited if limited else ModelBusy)(message, _retry_after(headers))
    kinds = (kind for words, kind in _MENDABLE.items() if re.search(words, said, re.IGNORECASE))
    return next(kinds, ModelError)(message)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    readings: list[Callable[[], float]] = [
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    ]
    for read in readings:
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := read()):
                return max(seconds, 0.0)
    return None
