import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import reviewhub.threads.fields
from reviewhub.core import search_index
from reviewhub.core.encryption.fields import EncryptedBytes, EncryptedChars, EncryptedText
from reviewhub.core.encryption.migrating import EncryptFields
from reviewhub.threads.fields import EncryptedJSON


class Migration(migrations.Migration):
    dependencies = [
        ("threads", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="SearchText",
            fields=[
                (
                    "thread",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="search_text",
                        serialize=False,
                        to="threads.thread",
                    ),
                ),
                ("public_id", models.TextField()),
                ("text", models.TextField()),
            ],
        ),
        migrations.AddField(
            model_name="thread",
            name="context",
            field=reviewhub.threads.fields.JSONText(
                default=dict, help_text="Given at its start. The model does not see it."
            ),
        ),
        migrations.AddField(
            model_name="thread",
            name="given_secrets",
            field=reviewhub.threads.fields.JSONText(default=dict, editable=False),
        ),
        migrations.AddField(
            model_name="thread",
            name="on_behalf_of",
            field=models.CharField(
                blank=True,
                help_text="The username of whoever its starter acted for.",
                max_length=150,
            ),
        ),
        migrations.AddField(
            model_name="thread",
            name="priced_cost",
            field=models.FloatField(default=0, help_text="Of the priced tokens, in US dollars."),
        ),
        migrations.AddField(
            model_name="thread",
            name="priced_tokens",
            field=models.BigIntegerField(default=0, help_text="Those whose price is known."),
        ),
        migrations.CreateModel(
            name="Signal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("name", models.CharField(max_length=128)),
                ("value", reviewhub.threads.fields.JSONText(null=True)),
                ("sender", reviewhub.threads.fields.JSONText()),
                (
                    "thread",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="signals",
                        to="threads.thread",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="StopNotice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "checkpoint",
                    models.BigIntegerField(help_text="The thread's head when it was cancelled."),
                ),
                ("reason", models.TextField()),
                (
                    "due_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now,
                        help_text="Put off while a runner has it.",
                    ),
                ),
                (
                    "thread",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="threads.thread",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="thread",
            name="agent_source",
            field=models.TextField(blank=True, help_text="A hosted graph's file and variable."),
        ),
        migrations.AddField(
            model_name="thread",
            name="shared_session",
            field=models.CharField(
                blank=True, help_text="For a toolbox's call: its client's session.", max_length=64
            ),
        ),
        migrations.CreateModel(
            name="MoreSearchText",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField()),
                (
                    "thread",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="more_search_text",
                        to="threads.thread",
                    ),
                ),
            ],
        ),
        EncryptFields(
            "call",
            {
                EncryptedJSON: ["arguments", "late", "notes"],
                EncryptedBytes: ["effect", "key"],
                EncryptedText: ["path", "result"],
            },
            repeatable=["effect", "key", "path"],
        ),
        EncryptFields("checkpoint", {EncryptedText: ["change", "slot", "snapshot"]}),
        EncryptFields("definition", {EncryptedJSON: ["body"]}),
        EncryptFields("moresearchtext", {EncryptedText: ["text"]}),
        EncryptFields("searchtext", {EncryptedText: ["text"]}),
        EncryptFields("signal", {EncryptedJSON: ["value"]}),
        EncryptFields("stopnotice", {EncryptedText: ["reason"]}),
        EncryptFields(
            "thread",
            {
                EncryptedJSON: ["context", "given_secrets", "secret_values"],
                EncryptedText: ["error", "note"],
                EncryptedChars: ["origin", "title"],
            },
        ),
        migrations.RunPython(
            lambda apps, editor: search_index.create_tables(editor.connection, "threads_search"),
            lambda apps, editor: search_index.drop_tables(editor.connection, "threads_search"),
        ),
        migrations.AddField(
            model_name="thread",
            name="decided",
            field=models.BooleanField(
                default=False, help_text="A person's decision woke it, so runners take it first."
            ),
        ),
    ]
