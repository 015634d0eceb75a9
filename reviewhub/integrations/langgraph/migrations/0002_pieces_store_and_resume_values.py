import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import reviewhub.threads.fields
from reviewhub.core.encryption.fields import EncryptedBytes, EncryptedChars, EncryptedText
from reviewhub.core.encryption.migrating import EncryptFields
from reviewhub.threads.fields import EncryptedJSON


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0002_groups_invitations_and_token_scopes"),
        ("langgraph", "0001_initial"),
        ("threads", "0002_context_signals_and_search"),
    ]

    operations = [
        migrations.CreateModel(
            name="ResumeValues",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("agent", models.CharField(max_length=128)),
                (
                    "node",
                    models.CharField(
                        blank=True, help_text="Empty for all of its nodes.", max_length=128
                    ),
                ),
                ("allow", reviewhub.threads.fields.JSONText(editable=False, null=True)),
                ("deny", reviewhub.threads.fields.JSONText(editable=False, null=True)),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.team",
                    ),
                ),
            ],
            options={
                "verbose_name": "resume values",
                "verbose_name_plural": "resume values",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("team", "agent", "node"), name="langgraph_resume"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="SavedPiece",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("thread_id", models.TextField()),
                ("number", models.IntegerField()),
                ("digest", models.CharField(max_length=32)),
                ("data", models.BinaryField()),
                (
                    "owner",
                    models.ForeignKey(
                        help_text="If the hub ran the graph.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="threads.thread",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("thread_id", "number"), name="langgraph_piece")
                ],
            },
        ),
        migrations.CreateModel(
            name="StoreItem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "place",
                    models.CharField(
                        help_text="Digest of the namespace and the key.", max_length=32
                    ),
                ),
                (
                    "namespace",
                    models.TextField(help_text="Each label as JSON, with a comma after it."),
                ),
                ("key", reviewhub.threads.fields.JSONText()),
                ("encoding", models.CharField(max_length=32)),
                ("data", models.BinaryField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "team",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.team",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("team", "place"), name="langgraph_item")
                ],
            },
        ),
        migrations.AddField(
            "storeitem",
            "written_by",
            models.ForeignKey(
                "threads.thread",
                models.SET_NULL,
                null=True,
                related_name="+",
                help_text="The last thread to write it.",
            ),
        ),
        EncryptFields("savedcheckpoint", {EncryptedBytes: ["data"]}),
        EncryptFields("savedpiece", {EncryptedBytes: ["data"], EncryptedChars: ["digest"]}),
        EncryptFields("savedvalue", {EncryptedBytes: ["data"]}),
        EncryptFields("savedwrite", {EncryptedBytes: ["data"]}),
        EncryptFields(
            "storeitem",
            {
                EncryptedBytes: ["data"],
                EncryptedJSON: ["key"],
                EncryptedText: ["namespace"],
                EncryptedChars: ["place"],
            },
            repeatable=["namespace", "place"],
        ),
    ]
