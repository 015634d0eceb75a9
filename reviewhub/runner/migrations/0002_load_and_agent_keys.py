import reviewhub.threads.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runner", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="runner",
            name="agent_keys",
            field=reviewhub.threads.fields.JSONText(
                default=list, help_text="All that it can run, toolboxes included."
            ),
        ),
        migrations.AddField(
            model_name="runner",
            name="busy",
            field=models.IntegerField(
                default=0, help_text="How many of those workers have a thread."
            ),
        ),
        migrations.AddField(
            model_name="runner",
            name="hung",
            field=models.IntegerField(
                default=0, help_text="Bodies that run on, with nothing waiting."
            ),
        ),
        migrations.AddField(
            model_name="runner",
            name="hung_limit_stops",
            field=reviewhub.threads.fields.JSONText(
                default=list,
                help_text="What it takes no threads of, until some of those bodies end.",
            ),
        ),
        migrations.AddField(
            model_name="runner",
            name="newest_hung",
            field=reviewhub.threads.fields.JSONText(
                default=list, help_text="What the newest of those are."
            ),
        ),
    ]
