from django.db import migrations

from reviewhub.core.encryption.fields import EncryptedChars, EncryptedText
from reviewhub.core.encryption.migrating import EncryptFields


class Migration(migrations.Migration):
    dependencies = [("notifications", "0003_address_stored_deliveries")]

    operations = [
        EncryptFields("delivery", {EncryptedText: ["body", "problem", "subject"]}),
        EncryptFields(
            "device", {EncryptedChars: ["auth_secret", "public_key", "url"]}, repeatable=["url"]
        ),
        EncryptFields("endpoint", {EncryptedChars: ["secret", "url"]}),
        EncryptFields("pushkey", {EncryptedText: ["pem"]}),
        EncryptFields("slackmessage", {EncryptedText: ["headline"]}),
    ]
