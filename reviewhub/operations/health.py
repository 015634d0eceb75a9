"""Whether this process can serve, for load balancers and for `up`."""

from functools import cache

from django.db import Error, connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.http import HttpRequest, HttpResponse, JsonResponse

from reviewhub.core import db
from reviewhub.core.encryption import keyring
from reviewhub.core.encryption.keys import EncryptionError


@cache
def _newest_migrations() -> frozenset[tuple[str, str]]:
    return frozenset(MigrationLoader(None).graph.leaf_nodes())


def is_migrated() -> bool:
    return _newest_migrations() <= MigrationRecorder(connection).applied_migrations().keys()


def livez(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"status": "ok"})


def healthz(request: HttpRequest) -> HttpResponse:
    try:
        db.connect_promptly()
        if is_migrated():
            keyring.check()
            return livez(request)
        problem = "The database needs `migrate`."
    except EncryptionError as error:
        problem = str(error)
    except Error:
        problem = "The database cannot be reached."
    return JsonResponse({"status": "unavailable", "message": problem}, status=503)
