from django.db import migrations

from reviewhub.core.encryption.fields import EncryptedBytes
from reviewhub.core.encryption.migrating import EncryptFields


class Migration(migrations.Migration):
    dependencies = [("files", "0001_initial")]

    operations = [
        EncryptFields("file", {EncryptedBytes: ["data"]}),
    ]
