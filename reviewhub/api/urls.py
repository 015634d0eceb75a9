"""The API's routes, and the one shape in which every error leaves it."""

import json
from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path, re_path
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.operation import Operation
from ninja.parser import Parser

from reviewhub.api import approvals, audit, calls, events, people, threads
from reviewhub.api.common import BearerToken
from reviewhub.refusals import Refusal


class _ObjectParser(Parser):
    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        body = json.loads(request.body)
        if not isinstance(body, dict):
            raise ValueError("it must be a JSON object")
        return body


class _API(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        """Generated clients name their methods by this, so it leaves out our module's path."""
        return operation.view_func.__name__


# No docs page: the stock one loads its scripts from elsewhere.
api = _API(
    title="ReviewHub",
    version="1",
    auth=BearerToken(),
    docs_url=None,
    parser=_ObjectParser(),
    urls_namespace="api",
)
for module in (threads, events, approvals, people, audit, calls):
    api.add_router("", module.router)


def _error(status: int, code: str, message: str) -> HttpResponse:
    return JsonResponse({"error": code, "message": message}, status=status)


@api.exception_handler(Refusal)
def _refused(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    return _error(refusal.status, refusal.code, refusal.message)


@api.exception_handler(AuthenticationError)
def _unknown_caller(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    response = _error(401, "unauthorized", "Send a valid token as 'Authorization: Bearer TOKEN'.")
    response["WWW-Authenticate"] = "Bearer"
    return response


@api.exception_handler(ValidationError)
def _invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    def problem(each: dict[str, Any]) -> str:
        field = next((part for part in each["loc"] if part not in ("body", "query")), "The body")
        return f"{str(field)[:80]}: {each['msg']}."

    return _error(422, "invalid", " ".join(map(problem, error.errors[:5])))


@api.exception_handler(HttpError)
def _unreadable(request: HttpRequest, error: HttpError) -> HttpResponse:
    cause = error.__cause__
    why = "it is nested too deeply" if isinstance(cause, RecursionError) else cause or error
    return _error(400, "bad_request", f"The body could not be read: {why}.")


@api.exception_handler(RequestDataTooBig)
def _too_large(request: HttpRequest, error: RequestDataTooBig) -> HttpResponse:
    return _error(413, "too_large", "The body is larger than this hub accepts.")


@csrf_exempt
def _no_route(request: HttpRequest) -> HttpResponse:
    return _error(404, "not_found", "There is no such route. See /api/v1/openapi.json.")


urlpatterns = [path("", api.urls), re_path(r"", _no_route)]
