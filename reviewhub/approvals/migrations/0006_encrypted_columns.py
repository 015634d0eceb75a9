from django.db import migrations

from reviewhub.core.encryption.fields import EncryptedChars, EncryptedText
from reviewhub.core.encryption.migrating import EncryptFields
from reviewhub.threads.fields import EncryptedJSON


class Migration(migrations.Migration):
    dependencies = [("approvals", "0005_edit_previews")]

    operations = [
        EncryptFields(
            "approvalrequest",
            {
                EncryptedText: ["agent_reason", "note", "note_to_agent", "question", "reason"],
                EncryptedJSON: [
                    "answer",
                    "arguments",
                    "details",
                    "edited",
                    "effects",
                    "keys",
                    "options",
                    "schema",
                    "scopes",
                ],
                EncryptedChars: ["scope"],
            },
        ),
        EncryptFields("comment", {EncryptedText: ["text"]}),
        EncryptFields(
            "decision", {EncryptedJSON: ["arguments"], EncryptedText: ["note", "reason"]}
        ),
        EncryptFields("editpreview", {EncryptedJSON: ["arguments", "found"]}),
        EncryptFields(
            "grant",
            {
                EncryptedJSON: ["effects", "keys", "scope_values"],
                EncryptedText: ["label"],
                EncryptedChars: ["scope"],
            },
        ),
    ]
