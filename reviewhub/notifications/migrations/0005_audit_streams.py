import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import reviewhub.core.encryption.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0003_scopes_owners_and_invitations"),
        ("notifications", "0004_encrypted_columns"),
    ]

    operations = [
        migrations.CreateModel(
            name="Stream",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                (
                    "sends",
                    models.CharField(
                        choices=[
                            ("events", "Every event, for a SIEM"),
                            ("heads", "The signed head, as an anchor"),
                        ],
                        default="events",
                        max_length=8,
                    ),
                ),
                (
                    "url",
                    reviewhub.core.encryption.fields.EncryptedChars(
                        max_length=2048, verbose_name="URL"
                    ),
                ),
                (
                    "authorization",
                    reviewhub.core.encryption.fields.EncryptedChars(
                        blank=True,
                        max_length=4096,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[ -~]*\\Z", "It must be one line of plain ASCII."
                            )
                        ],
                    ),
                ),
                (
                    "secret",
                    reviewhub.core.encryption.fields.EncryptedChars(editable=False, max_length=128),
                ),
                ("is_active", models.BooleanField(default=True, verbose_name="active")),
                (
                    "position",
                    models.BigIntegerField(
                        default=0,
                        validators=[django.core.validators.MinValueValidator(0)],
                        verbose_name="sent up to",
                    ),
                ),
                ("failures", models.PositiveIntegerField(default=0, editable=False)),
                (
                    "due_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now,
                        editable=False,
                        verbose_name="next attempt",
                    ),
                ),
                (
                    "problem",
                    reviewhub.core.encryption.fields.EncryptedChars(
                        blank=True, editable=False, max_length=400
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        blank=True,
                        help_text="A superuser may leave it empty, for every team's events and the hub's own.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.team",
                    ),
                ),
            ],
            options={
                "verbose_name": "audit stream",
                "ordering": ("id",),
            },
        ),
    ]
