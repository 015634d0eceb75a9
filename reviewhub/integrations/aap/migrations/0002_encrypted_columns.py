from django.db import migrations

from reviewhub.core.encryption.fields import EncryptedChars, EncryptedText
from reviewhub.core.encryption.migrating import EncryptFields


class Migration(migrations.Migration):
    dependencies = [("aap", "0001_initial")]

    operations = [
        EncryptFields(
            "receipt",
            {EncryptedChars: ["fingerprint", "key"], EncryptedText: ["host"]},
            repeatable=["host", "key"],
        ),
    ]
