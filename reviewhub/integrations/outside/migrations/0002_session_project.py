from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("outside", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="outsidecall",
            name="project",
            field=models.TextField(
                blank=True,
                default="",
                help_text="Its session's folder. Version 0.1 left this empty.",
            ),
        ),
        migrations.AddIndex(
            model_name="outsidecall",
            index=models.Index(fields=["session", "id"], name="outside_session"),
        ),
    ]
