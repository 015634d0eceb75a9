"""What people and programs are told when a request fails on the hub's side."""

import sqlite3
import sys
from typing import NamedTuple

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from reviewhub.core import db


class Outage(NamedTuple):
    status: int
    code: str
    title: str
    message: str


DISK_FULL = Outage(
    507,
    "disk_full",
    "The disk is full",
    "The hub's disk is full, so this was not saved. Nothing saved earlier is lost. "
    "Try again once space has been freed.",
)
UNAVAILABLE = Outage(
    503,
    "database_unavailable",
    "The database is unavailable",
    "The hub cannot use its database just now, so this may not have been saved. "
    "Nothing saved earlier is lost. Try again in a moment.",
)
_SQLITE_TROUBLE = ("BUSY", "CANTOPEN", "IOERR", "LOCKED", "READONLY")


def outage_behind(error: BaseException | None) -> Outage | None:
    """Which outage raised `error`, or None if it is a fault in the code."""
    if db.is_disk_full(error):
        return DISK_FULL
    if not isinstance(error, OperationalError | InterfaceError):
        return None
    cause = error.__cause__
    if isinstance(cause, sqlite3.Error):
        name = getattr(cause, "sqlite_errorname", "").removeprefix("SQLITE_")
        return UNAVAILABLE if name.startswith(_SQLITE_TROUBLE) else None
    return UNAVAILABLE


def server_error(request: HttpRequest) -> HttpResponse:
    """Django's handler500. Unlike middleware, it also sees what other middleware raises."""
    outage = outage_behind(sys.exception())
    headers = {"Retry-After": "5"} if outage else {}
    if "text/html" in request.headers.get("Accept", "") and not request.path.startswith("/api/"):
        # Rendered without the request, whose user lives in the database.
        context = {"outage": outage}
        page = render_to_string("operations/outage.html" if outage else "500.html", context)
        return HttpResponse(page, status=outage.status if outage else 500, headers=headers)
    status, code, _, message = outage or Outage(
        500, "server_error", "", "Something went wrong on the hub. Its log has the cause."
    )
    return JsonResponse({"error": code, "message": message}, status=status, headers=headers)
