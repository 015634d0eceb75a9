from django.db import migrations

from reviewhub.core.encryption.fields import EncryptedChars, EncryptedText
from reviewhub.core.encryption.migrating import EncryptFields
from reviewhub.threads.fields import EncryptedJSON


class Migration(migrations.Migration):
    dependencies = [("outside", "0003_note_to_agent")]

    operations = [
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
