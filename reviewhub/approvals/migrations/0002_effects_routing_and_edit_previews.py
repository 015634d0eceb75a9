import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import reviewhub.threads.fields
from reviewhub.core.encryption.fields import EncryptedChars, EncryptedText
from reviewhub.core.encryption.migrating import EncryptFields
from reviewhub.threads.fields import EncryptedJSON


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0001_initial"),
        ("accounts", "0002_groups_invitations_and_token_scopes"),
        ("threads", "0002_context_signals_and_search"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="approvalrequest",
            name="approvers",
            field=reviewhub.threads.fields.JSONText(
                help_text="Whose yes counted: name, role, and if with a reason.", null=True
            ),
        ),
        migrations.AddField(
            model_name="approvalrequest",
            name="effects",
            field=reviewhub.threads.fields.JSONText(
                default=list, help_text="Each one's kind, target, part, and if it asks."
            ),
        ),
        migrations.AddField(
            model_name="approvalrequest",
            name="keys",
            field=reviewhub.threads.fields.JSONText(default=list, editable=False),
        ),
        migrations.AddField(
            model_name="approvalrequest",
            name="project",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="approvalrequest",
            name="scopes",
            field=reviewhub.threads.fields.JSONText(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="grant",
            name="effects",
            field=reviewhub.threads.fields.JSONText(
                help_text="Kinds and targets. Null for any that is not risky.", null=True
            ),
        ),
        migrations.AddField(
            model_name="grant",
            name="keys",
            field=reviewhub.threads.fields.JSONText(default=list, editable=False),
        ),
        migrations.AddField(
            model_name="grant",
            name="label",
            field=models.TextField(blank=True, help_text="What it covers, in words."),
        ),
        migrations.AddField(
            model_name="approvalrequest",
            name="assigned",
            field=reviewhub.threads.fields.JSONText(
                default=list, help_text="Usernames and groups. Empty for the whole team."
            ),
        ),
        migrations.AddField(
            model_name="approvalrequest",
            name="deadline",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="A rule's, in seconds. The agent may time out sooner.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="approvalrequest",
            name="escalate_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="approvalrequest",
            name="escalated_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="approvalrequest",
            name="note_to_agent",
            field=models.TextField(blank=True, help_text="What went with the allow."),
        ),
        migrations.AddField(
            model_name="approvalrequest",
            name="priority",
            field=models.CharField(
                choices=[
                    ("low", "low"),
                    ("normal", "normal"),
                    ("high", "high"),
                    ("urgent", "urgent"),
                ],
                default="normal",
                max_length=8,
            ),
        ),
        migrations.AddField(
            model_name="approvalrequest",
            name="stopped",
            field=models.BooleanField(
                default=False, help_text="The denial also stopped the agent."
            ),
        ),
        migrations.AddField(
            model_name="approvalrequest",
            name="stops_turn",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="approvalrequest",
            name="takes_note",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="decision",
            name="note",
            field=models.TextField(blank=True, help_text="For the agent."),
        ),
        migrations.AddField(
            model_name="rule",
            name="assign",
            field=models.CharField(blank=True, max_length=500),
        ),
        migrations.AddField(
            model_name="rule",
            name="escalate_after",
            field=models.PositiveIntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="rule",
            name="priority",
            field=models.CharField(
                blank=True,
                choices=[
                    ("low", "low"),
                    ("normal", "normal"),
                    ("high", "high"),
                    ("urgent", "urgent"),
                ],
                max_length=8,
            ),
        ),
        migrations.AddField(
            model_name="rule",
            name="risk",
            field=models.CharField(
                blank=True,
                choices=[("low", "low"), ("medium", "medium"), ("high", "high")],
                max_length=8,
            ),
        ),
        migrations.CreateModel(
            name="EditPreview",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "arguments",
                    reviewhub.threads.fields.JSONText(
                        editable=False, help_text="Not masked: the tool's preview needs them."
                    ),
                ),
                (
                    "changed_secrets",
                    reviewhub.threads.fields.JSONText(
                        default=list, help_text="Arguments whose change a mask hides."
                    ),
                ),
                (
                    "found",
                    reviewhub.threads.fields.JSONText(
                        help_text="An `EditedCall`, masked. Null until it is worked out.", null=True
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="approvalrequest",
            index=models.Index(
                condition=models.Q(("settled_at__isnull", False)),
                fields=["settled_at"],
                name="request_settled",
            ),
        ),
        migrations.AddField(
            model_name="editpreview",
            name="request",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="edit_previews",
                to="approvals.approvalrequest",
            ),
        ),
        migrations.AddField(
            model_name="editpreview",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddConstraint(
            model_name="editpreview",
            constraint=models.UniqueConstraint(
                fields=("request", "user"), name="one_edit_preview_each"
            ),
        ),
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
