from django.db import migrations, models

from reviewhub.core.encryption.fields import EncryptedChars, EncryptedText
from reviewhub.core.encryption.migrating import EncryptFields
from reviewhub.threads.fields import EncryptedJSON


class Migration(migrations.Migration):
    dependencies = [
        ("outside", "0001_initial"),
        ("approvals", "0002_effects_routing_and_edit_previews"),
    ]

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
        migrations.AddField(
            model_name="outsidecall",
            name="note_to_agent",
            field=models.TextField(blank=True, default="", help_text="From each of its cards."),
        ),
        EncryptFields(
            "outsidecall",
            {
                EncryptedText: ["agent_reason", "barred", "note_to_agent", "reason", "submission"],
                EncryptedJSON: ["arguments", "details", "outcome"],
                EncryptedChars: ["fingerprint", "key"],
            },
            repeatable=["key"],
        ),
    ]
