import reviewhub.audit.models
from django.db import migrations, models

from reviewhub.audit import guards


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="ChainHead",
            fields=[
                ("id", reviewhub.audit.models.SequenceField(primary_key=True, serialize=False)),
                ("seq", models.BigIntegerField(verbose_name="number")),
                ("hash", models.BinaryField()),
            ],
            options={
                "db_table": "audit_head",
                "default_permissions": ("view",),
            },
        ),
        migrations.CreateModel(
            name="AuditEvent",
            fields=[
                (
                    "seq",
                    reviewhub.audit.models.SequenceField(
                        primary_key=True, serialize=False, verbose_name="number"
                    ),
                ),
                ("at", models.DateTimeField(verbose_name="time")),
                ("version", models.SmallIntegerField(verbose_name="format version")),
                ("team", models.TextField(blank=True)),
                ("actor_kind", models.TextField()),
                ("actor_id", models.TextField()),
                ("actor_name", models.TextField()),
                ("action", models.TextField()),
                ("subject", models.TextField(blank=True)),
                ("thread", models.TextField(blank=True)),
                ("call", models.TextField(blank=True)),
                ("agent", models.TextField(blank=True)),
                ("tool", models.TextField(blank=True)),
                ("detail", models.TextField(null=True)),
                ("salt", models.BinaryField(null=True)),
                ("digest", models.BinaryField()),
                ("hash", models.BinaryField()),
            ],
            options={
                "verbose_name": "event",
                "db_table": "audit_event",
                "default_permissions": ("view",),
                "indexes": [
                    models.Index(fields=["thread"], name="audit_event_thread"),
                    models.Index(fields=["call"], name="audit_event_call"),
                    models.Index(fields=["at"], name="audit_event_at"),
                    models.Index(
                        models.F("team"),
                        reviewhub.audit.models.Stretch("seq"),
                        name="audit_event_team",
                    ),
                    models.Index(
                        models.F("action"),
                        reviewhub.audit.models.Stretch("seq"),
                        name="audit_event_action",
                    ),
                    models.Index(
                        models.F("agent"),
                        reviewhub.audit.models.Stretch("seq"),
                        name="audit_event_agent",
                    ),
                    models.Index(
                        models.F("tool"),
                        reviewhub.audit.models.Stretch("seq"),
                        name="audit_event_tool",
                    ),
                    models.Index(
                        models.F("actor_name"),
                        reviewhub.audit.models.Stretch("seq"),
                        condition=models.Q(("actor_kind", "person")),
                        name="audit_event_person",
                    ),
                    models.Index(
                        models.F("actor_kind"),
                        reviewhub.audit.models.Stretch("seq"),
                        condition=models.Q(
                            ("actor_kind", "program"),
                            ("actor_kind", "grant"),
                            ("actor_kind", "rule"),
                            ("actor_kind", "hook"),
                            ("actor_kind", "clock"),
                            _connector="OR",
                        ),
                        name="audit_event_kind",
                    ),
                    models.Index(
                        condition=models.Q(("actor_kind", "grant")),
                        fields=["actor_id"],
                        name="audit_event_grant",
                    ),
                    models.Index(
                        condition=models.Q(
                            ("action", "grant.given"), ("action", "audit.erased"), _connector="OR"
                        ),
                        fields=["subject"],
                        name="audit_event_origin",
                    ),
                ],
            },
        ),
        migrations.RunPython(
            lambda apps, editor: guards.install(editor.connection),
            lambda apps, editor: guards.remove(editor.connection),
        ),
    ]
