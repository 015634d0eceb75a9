from django.db import migrations

from reviewhub.core import search_index
from reviewhub.core.encryption.fields import EncryptedBytes, EncryptedChars, EncryptedText
from reviewhub.core.encryption.migrating import EncryptFields
from reviewhub.threads.fields import EncryptedJSON


class Migration(migrations.Migration):
    dependencies = [("threads", "0005_sources_sessions_and_more_search_text")]

    operations = [
        EncryptFields(
            "call",
            {
                EncryptedJSON: ["arguments", "late", "notes"],
                EncryptedBytes: ["effect", "key"],
                EncryptedText: ["path", "result"],
            },
            repeatable=["effect", "key", "path"],
        ),
        EncryptFields("checkpoint", {EncryptedText: ["change", "slot", "snapshot"]}),
        EncryptFields("definition", {EncryptedJSON: ["body"]}),
        EncryptFields("moresearchtext", {EncryptedText: ["text"]}),
        EncryptFields("searchtext", {EncryptedText: ["text"]}),
        EncryptFields("signal", {EncryptedJSON: ["value"]}),
        EncryptFields("stopnotice", {EncryptedText: ["reason"]}),
        EncryptFields(
            "thread",
            {
                EncryptedJSON: ["context", "given_secrets", "secret_values"],
                EncryptedText: ["error", "note"],
                EncryptedChars: ["origin", "title"],
            },
        ),
        migrations.RunPython(
            lambda apps, editor: search_index.create_tables(editor.connection, "threads_search"),
            lambda apps, editor: search_index.drop_tables(editor.connection, "threads_search"),
        ),
    ]
