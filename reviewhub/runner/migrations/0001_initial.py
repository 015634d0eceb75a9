import reviewhub.threads.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Runner",
            fields=[
                (
                    "name",
                    models.CharField(
                        help_text="Host, process and start.",
                        max_length=128,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("started_at", models.DateTimeField(verbose_name="started")),
                ("seen_at", models.DateTimeField(verbose_name="last heard from")),
                ("workers", models.IntegerField(help_text="How many threads it may run at once.")),
                ("draining", models.BooleanField(default=False)),
                (
                    "agents",
                    reviewhub.threads.fields.JSONText(
                        default=dict, help_text="The version of each agent that it offers."
                    ),
                ),
                (
                    "errors",
                    reviewhub.threads.fields.JSONText(
                        default=list, help_text="Why files in its agents folder did not load."
                    ),
                ),
            ],
        ),
    ]
