from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("threads", "0006_encrypted_columns"),
    ]

    operations = [
        migrations.AddField(
            model_name="thread",
            name="decided",
            field=models.BooleanField(
                default=False, help_text="A person's decision woke it, so runners take it first."
            ),
        ),
    ]
