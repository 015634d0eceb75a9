import reviewhub.audit.models
from django.db import migrations, models
from reviewhub.core import search_index


class Migration(migrations.Migration):
    dependencies = [
        ("audit", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="CallsPosition",
            fields=[
                ("id", reviewhub.audit.models.SequenceField(primary_key=True, serialize=False)),
                ("seq", models.BigIntegerField(default=0)),
            ],
            options={
                "db_table": "audit_calls_position",
                "default_permissions": ("view",),
            },
        ),
        migrations.CreateModel(
            name="Integrity",
            fields=[
                ("id", reviewhub.audit.models.SequenceField(primary_key=True, serialize=False)),
                (
                    "revision",
                    models.BigIntegerField(
                        default=0, help_text="Lets one process at a time move it."
                    ),
                ),
                ("checked_at", models.DateTimeField(null=True)),
                ("newest_seq", models.BigIntegerField(default=0)),
                (
                    "newest_hash",
                    models.BinaryField(
                        default=b"\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
                    ),
                ),
                ("pass_seq", models.BigIntegerField(default=0)),
                (
                    "pass_hash",
                    models.BinaryField(
                        default=b"\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
                    ),
                ),
                (
                    "passed_at",
                    models.DateTimeField(help_text="When a pass last reached the end.", null=True),
                ),
                (
                    "full_check",
                    models.BooleanField(default=True, help_text="This pass is a full check."),
                ),
                ("broken_at", models.BigIntegerField(null=True)),
                ("problem", models.TextField(blank=True)),
            ],
            options={
                "db_table": "audit_integrity",
                "default_permissions": ("view",),
            },
        ),
        migrations.CreateModel(
            name="SignedHead",
            fields=[
                (
                    "seq",
                    reviewhub.audit.models.SequenceField(
                        primary_key=True, serialize=False, verbose_name="number"
                    ),
                ),
                ("hash", models.BinaryField()),
                ("at", models.DateTimeField(verbose_name="time")),
                (
                    "document",
                    models.TextField(
                        help_text="What `signing.sign` made: a line of an anchor file."
                    ),
                ),
            ],
            options={
                "db_table": "audit_signed_head",
                "default_permissions": ("view",),
            },
        ),
        migrations.CreateModel(
            name="CallRecord",
            fields=[
                (
                    "seq",
                    reviewhub.audit.models.SequenceField(
                        primary_key=True, serialize=False, verbose_name="first event"
                    ),
                ),
                ("call", models.TextField()),
                ("at", models.DateTimeField(verbose_name="time")),
                ("team", models.TextField()),
                ("thread", models.TextField(blank=True)),
                ("agent", models.TextField()),
                ("tool", models.TextField(blank=True)),
                ("risk", models.TextField(blank=True)),
                ("requester", models.TextField(blank=True)),
                ("on_behalf_of", models.TextField(blank=True)),
                ("decided_by", models.TextField(blank=True)),
                ("author_kind", models.TextField(blank=True)),
                ("author_id", models.TextField(blank=True)),
                ("author_name", models.TextField(blank=True)),
                ("channel", models.TextField(blank=True)),
                ("rule", models.TextField(blank=True)),
                ("self_approved", models.BooleanField(default=False)),
                ("outcome", models.TextField()),
                (
                    "reused",
                    models.BooleanField(
                        default=False, help_text="It got a result without running."
                    ),
                ),
            ],
            options={
                "db_table": "audit_call",
                "default_permissions": ("view",),
                "indexes": [
                    models.Index(fields=["at"], name="audit_call_at"),
                    models.Index(
                        models.F("team"),
                        reviewhub.audit.models.Stretch("seq"),
                        name="audit_call_team",
                    ),
                    models.Index(
                        models.F("agent"),
                        reviewhub.audit.models.Stretch("seq"),
                        name="audit_call_agent",
                    ),
                    models.Index(
                        models.F("tool"),
                        reviewhub.audit.models.Stretch("seq"),
                        name="audit_call_tool",
                    ),
                    models.Index(
                        models.F("risk"),
                        reviewhub.audit.models.Stretch("seq"),
                        name="audit_call_risk",
                    ),
                    models.Index(
                        models.F("outcome"),
                        reviewhub.audit.models.Stretch("seq"),
                        name="audit_call_outcome",
                    ),
                    models.Index(
                        models.F("requester"),
                        reviewhub.audit.models.Stretch("seq"),
                        name="audit_call_requester",
                    ),
                ],
            },
        ),
        migrations.RunPython(
            lambda apps, editor: search_index.create_tables(editor.connection, "audit_search"),
            lambda apps, editor: search_index.drop_tables(editor.connection, "audit_search"),
        ),
    ]
