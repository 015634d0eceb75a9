import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import reviewhub.core.encryption.fields
from reviewhub.core.encryption.fields import EncryptedChars, EncryptedText
from reviewhub.core.encryption.migrating import EncryptFields


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0002_effects_routing_and_edit_previews"),
        ("notifications", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
        ("accounts", "0002_groups_invitations_and_token_scopes"),
    ]

    operations = [
        migrations.CreateModel(
            name="Device",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                (
                    "browser",
                    models.CharField(
                        editable=False,
                        help_text="The value of the browser's cookie.",
                        max_length=64,
                        unique=True,
                    ),
                ),
                (
                    "url",
                    models.CharField(
                        editable=False, max_length=2048, unique=True, verbose_name="URL"
                    ),
                ),
                ("public_key", models.CharField(editable=False, max_length=100)),
                ("auth_secret", models.CharField(editable=False, max_length=32)),
                (
                    "created_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, editable=False, verbose_name="created"
                    ),
                ),
            ],
            options={
                "verbose_name": "push device",
                "ordering": ("id",),
            },
        ),
        migrations.CreateModel(
            name="PushKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("pem", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="SlackAccount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("workspace", models.CharField(max_length=32)),
                ("member", models.CharField(max_length=32, verbose_name="member ID")),
                (
                    "name",
                    models.CharField(blank=True, max_length=100, verbose_name="name in Slack"),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="linked"),
                ),
            ],
            options={
                "verbose_name": "Slack account",
            },
        ),
        migrations.CreateModel(
            name="SlackCode",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("code", models.CharField(max_length=32, unique=True)),
                ("expires_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="SlackMessage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("conversation", models.CharField(max_length=32)),
                (
                    "ts",
                    models.CharField(
                        help_text="Slack's id for it in that conversation.", max_length=32
                    ),
                ),
                ("headline", models.TextField(blank=True)),
                ("shows_votes", models.PositiveIntegerField(default=0)),
                ("shows_outcome", models.BooleanField(default=False)),
                (
                    "updating",
                    models.BooleanField(default=False, help_text="An update is in the outbox."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SlackPause",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=64, unique=True)),
                ("until", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="SlackReceipt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.AlterModelOptions(
            name="preference",
            options={"verbose_name": "personal choice"},
        ),
        migrations.AddField(
            model_name="delivery",
            name="channel",
            field=models.CharField(
                choices=[
                    ("push", "Push"),
                    ("email", "Email"),
                    ("slack_app", "Slack app"),
                    ("slack", "Slack incoming webhook"),
                    ("webhook", "Signed webhook"),
                ],
                default="email",
                max_length=16,
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="destination",
            field=models.CharField(
                default="email", help_text="Those that share one are sent in turn.", max_length=64
            ),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="slack_channel",
            field=models.CharField(
                blank=True,
                help_text="For a Slack channel with buttons, in place of a URL. Slack shows the ID at the foot of the channel's details. Invite the app to the channel.",
                max_length=32,
                validators=[
                    django.core.validators.RegexValidator(
                        "\\A[CG][A-Z0-9]{6,}\\Z", "Give the ID, like C0123456789, not the name."
                    )
                ],
                verbose_name="Slack channel ID",
            ),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="stored_filters",
            field=models.JSONField(
                blank=True, default=dict, editable=False, verbose_name="filters"
            ),
        ),
        migrations.AddField(
            model_name="preference",
            name="channel",
            field=models.CharField(
                choices=[
                    ("tab", "Open tab"),
                    ("push", "Push"),
                    ("email", "Email"),
                    ("slack_app", "Slack app"),
                    ("slack", "Slack incoming webhook"),
                    ("webhook", "Signed webhook"),
                ],
                default="email",
                max_length=16,
            ),
        ),
        migrations.AddField(
            model_name="preference",
            name="stored_filters",
            field=models.JSONField(
                blank=True, default=dict, editable=False, verbose_name="filters"
            ),
        ),
        migrations.AlterField(
            model_name="endpoint",
            name="kind",
            field=models.CharField(
                choices=[
                    ("slack_app", "Slack channel, with buttons"),
                    ("slack", "Slack incoming webhook"),
                    ("webhook", "Signed webhook"),
                ],
                default="slack",
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="endpoint",
            name="url",
            field=models.CharField(blank=True, max_length=2048, verbose_name="URL"),
        ),
        migrations.AlterField(
            model_name="preference",
            name="occasions",
            field=models.JSONField(blank=True, default=list, verbose_name="told when"),
        ),
        migrations.AlterField(
            model_name="preference",
            name="user",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddConstraint(
            model_name="preference",
            constraint=models.UniqueConstraint(
                fields=("user", "channel"), name="one_choice_a_channel"
            ),
        ),
        migrations.AddField(
            model_name="device",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="devices",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="device",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="deliveries",
                to="notifications.device",
            ),
        ),
        migrations.AddField(
            model_name="slackaccount",
            name="user",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="slackcode",
            name="user",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="slackmessage",
            name="recipient",
            field=models.ForeignKey(
                help_text="Of a direct message.",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="slackmessage",
            name="request",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="approvals.approvalrequest",
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="updates",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="notifications.slackmessage",
            ),
        ),
        migrations.AddConstraint(
            model_name="slackaccount",
            constraint=models.UniqueConstraint(
                fields=("workspace", "member"), name="slack_member_once"
            ),
        ),
        migrations.AddIndex(
            model_name="slackmessage",
            index=models.Index(
                condition=models.Q(("shows_outcome", False), ("updating", False)),
                fields=["request"],
                name="slack_message_open",
            ),
        ),
        migrations.AddConstraint(
            model_name="slackmessage",
            constraint=models.UniqueConstraint(
                fields=("conversation", "ts"), name="slack_message_once"
            ),
        ),
        EncryptFields("delivery", {EncryptedText: ["body", "problem", "subject"]}),
        EncryptFields(
            "device", {EncryptedChars: ["auth_secret", "public_key", "url"]}, repeatable=["url"]
        ),
        EncryptFields("endpoint", {EncryptedChars: ["secret", "url"]}),
        EncryptFields("pushkey", {EncryptedText: ["pem"]}),
        EncryptFields("slackmessage", {EncryptedText: ["headline"]}),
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
