from django.db import migrations

from reviewhub.core.encryption.fields import EncryptedChars
from reviewhub.core.encryption.migrating import EncryptFields


class Migration(migrations.Migration):
    dependencies = [("toolboxes", "0001_initial")]

    operations = [
        EncryptFields("toolboxcall", {EncryptedChars: ["fingerprint"]}, repeatable=["fingerprint"]),
    ]
