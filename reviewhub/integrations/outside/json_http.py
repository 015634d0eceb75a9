"""Reading the JSON that an outside agent sends, and answering in JSON."""

import json
from decimal import Decimal
from typing import Any

from django.http import HttpRequest, HttpResponse

from reviewhub.refusals import Invalid


def json_body(request: HttpRequest) -> dict[str, Any]:
    try:
        value = json.loads(
            request.body.decode(),
            object_pairs_hook=_without_repeats,
            parse_float=_exact,
            parse_constant=int,  # which refuses NaN and Infinity
        )
    except (ValueError, ArithmeticError, RecursionError):
        raise Invalid("The body is not valid JSON in UTF-8.") from None
    if not isinstance(value, dict):
        raise Invalid("The body must be a JSON object.")
    return value


def json_response(text: str, status: int = 200, headers: Any = ()) -> HttpResponse:
    """These responses pass through no middleware, so the usual headers are set here."""
    response = HttpResponse(text, "application/json", status, headers=headers)
    response["Cache-Control"], response["X-Content-Type-Options"] = "no-store", "nosniff"
    if text:
        response["Content-Length"] = len(response.content)
    else:
        del response["Content-Type"]
    return response


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        # The card would show one of the values, and the tool might take the other.
        raise Invalid("An object in the body has the same key twice.")
    return value


def _exact(text: str) -> float | str:
    """A number that a float would round stays text, so that the card shows every digit."""
    number = float(text)
    return number if Decimal(repr(number)) == Decimal(text) else text
