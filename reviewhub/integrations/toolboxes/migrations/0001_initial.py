import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

from reviewhub.core.encryption.fields import EncryptedChars
from reviewhub.core.encryption.migrating import EncryptFields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("threads", "0002_context_signals_and_search"),
    ]

    operations = [
        migrations.CreateModel(
            name="Cancellation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(db_index=True, max_length=32)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="ToolboxCall",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "fingerprint",
                    models.CharField(
                        help_text="Digest of the program, toolbox, tool and arguments.",
                        max_length=64,
                    ),
                ),
                (
                    "owed",
                    models.BooleanField(
                        default=True, help_text="No client has been given its result."
                    ),
                ),
                (
                    "wanted_until",
                    models.DateTimeField(
                        help_text="It is withdrawn then, unless a client still waits or it has begun.",
                        null=True,
                    ),
                ),
                (
                    "thread",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="toolbox_call",
                        to="threads.thread",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ToolboxRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("session", models.CharField(max_length=64)),
                (
                    "key",
                    models.CharField(
                        blank=True,
                        db_index=True,
                        help_text="Digest of its id, if that is unique.",
                        max_length=32,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("away", "Told to send the call again"),
                            ("left", "Cancelled, or hung up"),
                            ("closed", "Its session is owed nothing more"),
                        ],
                        default="waiting",
                        max_length=8,
                    ),
                ),
                (
                    "call",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="requests",
                        to="toolboxes.toolboxcall",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="toolboxcall",
            index=models.Index(
                condition=models.Q(("wanted_until__isnull", False)),
                fields=["wanted_until"],
                name="toolbox_call_wanted",
            ),
        ),
        migrations.AddConstraint(
            model_name="toolboxcall",
            constraint=models.UniqueConstraint(
                condition=models.Q(("owed", True)),
                fields=("fingerprint",),
                name="toolbox_call_owed",
            ),
        ),
        migrations.AddIndex(
            model_name="toolboxrequest",
            index=models.Index(
                condition=models.Q(("state", "closed"), _negated=True),
                fields=["session"],
                name="toolbox_request_open",
            ),
        ),
        EncryptFields("toolboxcall", {EncryptedChars: ["fingerprint"]}, repeatable=["fingerprint"]),
    ]
