import django.db.models.deletion
from django.db import migrations, models

from reviewhub.core.encryption.fields import EncryptedBytes
from reviewhub.core.encryption.migrating import EncryptFields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("threads", "0002_context_signals_and_search"),
    ]

    operations = [
        migrations.CreateModel(
            name="File",
            fields=[
                (
                    "digest",
                    models.CharField(
                        help_text="SHA-256 of the bytes.",
                        max_length=64,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("size", models.IntegerField()),
                ("data", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="Holding",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("media_type", models.CharField(max_length=32)),
                (
                    "file",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="holdings",
                        to="files.file",
                    ),
                ),
                (
                    "thread",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="holdings",
                        to="threads.thread",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("thread", "file", "media_type"), name="holding_once"
                    )
                ],
            },
        ),
        EncryptFields("file", {EncryptedBytes: ["data"]}),
    ]
