"""Triggers that keep the trail append-only. The one change they allow is erasing a detail.

They stop mistakes and casual edits. Whoever owns the tables can drop them, and is then caught
by `audit verify`.
"""

from django.db.backends.base.base import BaseDatabaseWrapper

from reviewhub.audit.chain import Header

_MESSAGE = "The audit trail is append-only."
_FIXED = ("seq", "version", *Header._fields, "digest", "hash")


def _more_than_erasure(differs: str) -> str:
    changes = [f'NEW."{column}" {differs} OLD."{column}"' for column in _FIXED]
    return " OR ".join([*changes, "NEW.detail IS NOT NULL", "NEW.salt IS NOT NULL"])


def _triggers(vendor: str) -> list[tuple[str, str, str]]:
    """Table, operation and the condition under which it is refused."""
    differs = "IS NOT" if vendor == "sqlite" else "IS DISTINCT FROM"
    shared = [
        ("audit_event", "update", _more_than_erasure(differs)),
        ("audit_event", "delete", "TRUE"),
        ("audit_head", "update", "NEW.seq <= OLD.seq"),
        ("audit_head", "delete", "TRUE"),
    ]
    if vendor == "sqlite":
        # INSERT OR REPLACE removes the old row without firing its delete trigger.
        taken = "EXISTS (SELECT 1 FROM audit_event WHERE seq = NEW.seq)"
        return [*shared, ("audit_event", "insert", taken)]
    return [*shared, ("audit_event", "truncate", "TRUE"), ("audit_head", "truncate", "TRUE")]


def install(connection: BaseDatabaseWrapper) -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            refuse = f"BEGIN SELECT RAISE(ABORT, '{_MESSAGE}'); END"
        else:
            refuse = "EXECUTE FUNCTION audit_refuse()"
            cursor.execute(
                "CREATE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
                f"RAISE integrity_constraint_violation USING MESSAGE = '{_MESSAGE}'; END $$"
            )
        for table, operation, condition in _triggers(connection.vendor):
            each = "STATEMENT" if operation == "truncate" else "ROW"
            cursor.execute(
                f"CREATE TRIGGER {table}_{operation} BEFORE {operation} ON {table} "
                f"FOR EACH {each} WHEN ({condition}) {refuse}"
            )


def remove(connection: BaseDatabaseWrapper) -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            for table, operation, _ in _triggers(connection.vendor):
                cursor.execute(f"DROP TRIGGER IF EXISTS {table}_{operation}")
        else:
            cursor.execute("DROP FUNCTION IF EXISTS audit_refuse() CASCADE")
