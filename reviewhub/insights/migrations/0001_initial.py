import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("threads", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="CountedTokens",
            fields=[
                (
                    "thread",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="threads.thread",
                    ),
                ),
                ("tokens", models.JSONField(default=dict)),
            ],
            options={
                "verbose_name_plural": "counted tokens",
            },
        ),
        migrations.CreateModel(
            name="Position",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("seq", models.BigIntegerField(default=0)),
                (
                    "last_votes",
                    models.JSONField(default=dict, help_text="When each reviewer last decided."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Rollup",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("team", models.TextField()),
                ("hours", models.SmallIntegerField()),
                ("start", models.DateTimeField()),
                ("series", models.JSONField(default=dict)),
                ("breakdown", models.JSONField(default=dict)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("team", "hours", "start"), name="rollup_period")
                ],
            },
        ),
    ]
