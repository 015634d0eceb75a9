"""The migration step that makes existing fields encrypted ones. It changes no row."""

from collections.abc import Sequence
from typing import Any

from django.db import models
from django.db.migrations.operations.base import Operation

from reviewhub.core.encryption.fields import Encrypted


class EncryptFields(Operation):
    """In place of an `AlterField` for each, every one of which would copy the table on SQLite."""

    def __init__(
        self, model: str, fields: dict[type[Encrypted], list[str]], repeatable: Sequence[str] = ()
    ) -> None:
        self.model, self.repeatable = model, repeatable
        self.classes = {name: kind for kind, names in fields.items() for name in names}

    def describe(self) -> str:
        return f"Encrypt {', '.join(self.classes)} on {self.model}"

    def state_forwards(self, app_label: str, state: Any) -> None:
        fields = state.models[app_label, self.model].fields
        for name, kind in self.classes.items():
            *_, args, options = fields[name].deconstruct()
            fields[name] = kind(*args, **options, repeatable=name in self.repeatable)
        state.reload_model(app_label, self.model, delay=True)

    def database_forwards(self, app_label: str, editor: Any, before: Any, after: Any) -> None:
        if editor.connection.vendor == "sqlite":  # which does not enforce a column's length
            return
        old, new = (state.apps.get_model(app_label, self.model) for state in (before, after))
        for name in self.classes:
            if isinstance(field := old._meta.get_field(name), models.CharField):
                editor.alter_field(old, field, new._meta.get_field(name))

    def database_backwards(self, app_label: str, editor: Any, before: Any, after: Any) -> None:
        self.database_forwards(app_label, editor, before, after)
