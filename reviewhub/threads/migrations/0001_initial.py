import django.db.models.deletion
import django.utils.timezone
import reviewhub.threads.fields
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Definition",
            fields=[
                ("digest", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("body", reviewhub.threads.fields.JSONText()),
            ],
        ),
        migrations.CreateModel(
            name="Thread",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("public_id", models.CharField(max_length=200, unique=True, verbose_name="id")),
                ("title", models.CharField(blank=True, max_length=200)),
                ("agent", models.CharField(max_length=128)),
                ("agent_version", models.CharField(max_length=64)),
                ("engine", models.CharField(default="native", max_length=32)),
                (
                    "scripted",
                    models.BooleanField(
                        default=False, help_text="Driven by the demo's scripted model."
                    ),
                ),
                (
                    "authors",
                    reviewhub.threads.fields.JSONText(
                        default=list, help_text="Ids of everyone who gave it input or changed it."
                    ),
                ),
                (
                    "origin",
                    models.CharField(
                        help_text="Digest of the request that made it.", max_length=32
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("waiting", "Waiting"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="queued",
                        max_length=16,
                    ),
                ),
                (
                    "error",
                    models.TextField(blank=True, help_text="Why it failed or was cancelled."),
                ),
                (
                    "note",
                    models.TextField(
                        blank=True, help_text="What it waits for, other than a person."
                    ),
                ),
                ("wake_at", models.DateTimeField(blank=True, null=True)),
                ("pause_requested", models.BooleanField(default=False)),
                ("epoch", models.IntegerField(default=0)),
                ("wakes", models.IntegerField(default=0)),
                ("runner", models.CharField(blank=True, max_length=128)),
                (
                    "head",
                    models.BigIntegerField(
                        default=0, help_text="Newest checkpoint of the outermost graph."
                    ),
                ),
                (
                    "tip",
                    models.BigIntegerField(default=0, help_text="Newest checkpoint at any depth."),
                ),
                (
                    "definitions",
                    reviewhub.threads.fields.JSONText(
                        default=dict, help_text="Each agent's frozen definition, by digest."
                    ),
                ),
                ("secret_values", reviewhub.threads.fields.JSONText(default=list, editable=False)),
                (
                    "family",
                    models.CharField(
                        db_index=True, help_text="Shared with its forks.", max_length=32
                    ),
                ),
                (
                    "forked_at",
                    models.BigIntegerField(blank=True, help_text="The checkpoint.", null=True),
                ),
                (
                    "branched",
                    models.BooleanField(default=False, help_text="It is a fork, or has one."),
                ),
                ("input_tokens", models.BigIntegerField(default=0)),
                ("output_tokens", models.BigIntegerField(default=0)),
                ("cache_read_tokens", models.BigIntegerField(default=0)),
                ("cache_write_tokens", models.BigIntegerField(default=0)),
                (
                    "forked_from",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="forks",
                        to="threads.thread",
                    ),
                ),
                (
                    "starter",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="accounts.team",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Checkpoint",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("parent", models.BigIntegerField(null=True)),
                ("base", models.BigIntegerField(null=True)),
                ("anchor", models.BigIntegerField(null=True)),
                ("step", models.IntegerField(default=0)),
                ("codec", models.SmallIntegerField(default=1)),
                ("kind", models.CharField(max_length=8)),
                ("node", models.TextField()),
                ("next", reviewhub.threads.fields.JSONText(default=list)),
                ("slot", models.TextField(blank=True)),
                ("graph", models.CharField(blank=True, max_length=128)),
                ("change", models.TextField()),
                ("snapshot", models.TextField(null=True)),
                (
                    "thread",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="checkpoints",
                        to="threads.thread",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Call",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("checkpoint", models.BigIntegerField(help_text="The one that its node ran from.")),
                ("finished_after", models.BigIntegerField(null=True)),
                ("attempts", models.IntegerField(default=0)),
                ("path", models.TextField()),
                ("kind", models.CharField(max_length=16)),
                ("name", models.TextField()),
                ("status", models.CharField(max_length=16)),
                ("arguments", reviewhub.threads.fields.JSONText(default=dict)),
                ("result", models.TextField()),
                ("author", reviewhub.threads.fields.JSONText(null=True)),
                ("usage", reviewhub.threads.fields.JSONText(null=True)),
                ("notes", reviewhub.threads.fields.JSONText(default=dict)),
                ("late", reviewhub.threads.fields.JSONText(null=True)),
                ("effect", models.BinaryField(null=True)),
                ("key", models.BinaryField(null=True)),
                (
                    "thread",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="calls",
                        to="threads.thread",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(fields=["team", "-id"], name="thread_team"),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(fields=["status", "-id"], name="thread_status"),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(fields=["agent", "-id"], name="thread_agent"),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(fields=["starter", "-id"], name="thread_starter"),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(
                condition=models.Q(("wake_at__isnull", False)),
                fields=["wake_at"],
                name="thread_timer",
            ),
        ),
        migrations.AddIndex(
            model_name="checkpoint",
            index=models.Index(fields=["thread", "id"], name="checkpoint_thread"),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("effect__isnull", False)), fields=["effect"], name="call_effect"
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("key__isnull", False)), fields=["key"], name="call_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="call",
            constraint=models.UniqueConstraint(
                fields=("thread", "checkpoint", "path"), name="call_position"
            ),
        ),
    ]
