from django.db import migrations, models

from reviewhub.core.encryption.fields import EncryptedBytes, EncryptedChars, EncryptedText
from reviewhub.core.encryption.migrating import EncryptFields
from reviewhub.threads.fields import EncryptedJSON


class Migration(migrations.Migration):
    dependencies = [("langgraph", "0002_pieces_store_and_resume_values")]

    operations = [
        migrations.AddField(
            "storeitem",
            "written_by",
            models.ForeignKey(
                "threads.thread",
                models.SET_NULL,
                null=True,
                related_name="+",
                help_text="The last thread to write it.",
            ),
        ),
        EncryptFields("savedcheckpoint", {EncryptedBytes: ["data"]}),
        EncryptFields("savedpiece", {EncryptedBytes: ["data"], EncryptedChars: ["digest"]}),
        EncryptFields("savedvalue", {EncryptedBytes: ["data"]}),
        EncryptFields("savedwrite", {EncryptedBytes: ["data"]}),
        EncryptFields(
            "storeitem",
            {
                EncryptedBytes: ["data"],
                EncryptedJSON: ["key"],
                EncryptedText: ["namespace"],
                EncryptedChars: ["place"],
            },
            repeatable=["namespace", "place"],
        ),
    ]
