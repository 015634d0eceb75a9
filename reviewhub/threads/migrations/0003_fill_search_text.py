"""Makes the threads that are already stored searchable. Their titles stay as they are."""

from collections import defaultdict
from typing import Any

from django.db import migrations

from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.threads import titles
from reviewhub.threads.words import fold

BATCH = 200


def fill(apps: Any, schema_editor: Any) -> None:
    threads, checkpoints, texts = (
        apps.get_model("threads", name).objects.using(schema_editor.connection.alias)
        for name in ("Thread", "Checkpoint", "SearchText")
    )
    given = checkpoints.filter(kind__in=("input", "fork")).order_by("pk")
    after = 0
    while batch := list(threads.filter(pk__gt=after).order_by("pk")[:BATCH]):
        after, own, made = batch[-1].pk, defaultdict(list), []
        for thread_id, *row in given.filter(thread__in=batch).values_list(
            "thread", *titles.COLUMNS
        ):
            own[thread_id].append(row)
        for thread in batch:
            rows, ancestor, last = own[thread.pk], thread, thread.forked_at
            while ancestor.forked_from_id:
                ancestor, last = ancestor.forked_from, min(last, ancestor.forked_at)
                rows[:0] = given.filter(thread=ancestor, pk__lte=last).values_list(*titles.COLUMNS)
            secrets = Secrets(thread.secret_values)
            history = [titles.Given.read(secrets, *row) for row in rows]
            # Not the stored title: it was cut from the input before any secret in it was known.
            parts = titles.searchable(titles.title(thread.agent, history), history)
            made.append(texts.model(thread.pk, fold(thread.public_id), "\n".join(parts)))
        texts.bulk_create(made)


class Migration(migrations.Migration):
    dependencies = (("encryption", "0001_initial"), ("threads", "0002_context_signals_and_search"))
    operations = (migrations.RunPython(fill, migrations.RunPython.noop),)
