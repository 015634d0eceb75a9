"""Triggers that refuse plain text in an encrypted column.

They stop a process that was started before the hub had a key, and any SQL that forgets to encrypt.
"""

from collections.abc import Iterator

from django.apps import apps
from django.db import connection, models

from reviewhub.core.encryption.fields import Encrypted, encrypted_fields
from reviewhub.core.encryption.keyring import BLANKS, KEY
from reviewhub.core.encryption.keys import DataKey

_MESSAGE = f"This hub is encrypted, so nothing was stored. Restart this process with its {KEY}."
_PREFIX = "encrypted_"


def encrypted_tables() -> Iterator[tuple[type[models.Model], list[Encrypted]]]:
    for model in apps.get_models():
        if fields := encrypted_fields(model):
            yield model, fields


def not_under(key: DataKey, fields: list[Encrypted], row: str = "") -> str:
    """SQL for: one of these columns has a value that this key did not encrypt."""
    conditions = []
    for field in fields:
        column = f'{row}"{field.column}"'
        if isinstance(field, models.BinaryField):
            form = "X'{}'" if connection.vendor == "sqlite" else "decode('{}', 'hex')"
            filled, prefix = f"length({column}) > 0", form.format(key.prefix.encode().hex())
        else:
            filled, prefix = f"{column} NOT IN {BLANKS}", f"'{key.prefix}'"
        conditions.append(f"({filled} AND substr({column}, 1, {len(key.prefix)}) <> {prefix})")
    return " OR ".join(conditions)


def install(key: DataKey) -> None:
    """Within a transaction, so that no write slips in between the old triggers and the new."""
    remove()
    with connection.cursor() as cursor:
        refuse = f"BEGIN SELECT RAISE(ABORT, '{_MESSAGE}'); END"
        if connection.vendor == "postgresql":
            cursor.execute(
                "CREATE FUNCTION refuse_plain_text() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
                f"RAISE integrity_constraint_violation USING MESSAGE = '{_MESSAGE}'; END $$"
            )
            refuse = "EXECUTE FUNCTION refuse_plain_text()"
        for model, fields in encrypted_tables():
            table, columns = model._meta.db_table, ", ".join(f'"{f.column}"' for f in fields)
            for name, event in (("insert", "INSERT"), ("update", f"UPDATE OF {columns}")):
                cursor.execute(
                    f"CREATE TRIGGER {_PREFIX}{table}_{name} BEFORE {event} ON {table} "
                    f"FOR EACH ROW WHEN ({not_under(key, fields, 'NEW.')}) {refuse}"
                )


def remove() -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("DROP FUNCTION IF EXISTS refuse_plain_text() CASCADE")
        else:
            for name in _installed():
                cursor.execute(f"DROP TRIGGER {name}")


def are_installed() -> bool:
    return len(_installed()) == 2 * len(list(encrypted_tables()))


def _installed() -> list[str]:
    query = "SELECT name FROM sqlite_master WHERE type = 'trigger'"
    if connection.vendor == "postgresql":
        query = "SELECT tgname FROM pg_trigger WHERE pg_table_is_visible(tgrelid)"
    with connection.cursor() as cursor:
        cursor.execute(query)
        return [name for (name,) in cursor.fetchall() if name.startswith(_PREFIX)]
