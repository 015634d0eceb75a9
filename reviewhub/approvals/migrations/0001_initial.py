import django.db.models.deletion
import django.utils.timezone
import reviewhub.threads.fields
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("threads", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ApprovalRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("public_id", models.UUIDField(default=uuid.uuid4, unique=True, verbose_name="id")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("session", models.CharField(max_length=400)),
                (
                    "story",
                    models.CharField(
                        help_text="The `call` of its events in the trail.", max_length=64
                    ),
                ),
                ("supersedes", models.UUIDField(blank=True, null=True)),
                ("agent", models.CharField(max_length=128)),
                ("agent_version", models.CharField(blank=True, max_length=64)),
                ("scripted", models.BooleanField(default=False)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("approval", "Approval"),
                            ("question", "Question"),
                            ("breakpoint", "Breakpoint"),
                            ("unknown_outcome", "Unknown Outcome"),
                        ],
                        max_length=16,
                    ),
                ),
                ("source", models.CharField(max_length=32)),
                ("offers", reviewhub.threads.fields.JSONText(default=list)),
                ("tool", models.CharField(blank=True, max_length=256)),
                ("arguments", reviewhub.threads.fields.JSONText(default=dict)),
                ("details", reviewhub.threads.fields.JSONText(default=dict)),
                ("risk", models.CharField(blank=True, max_length=8)),
                ("node", models.TextField(blank=True)),
                ("agent_reason", models.TextField(blank=True)),
                ("note", models.TextField(blank=True)),
                ("question", models.TextField(blank=True)),
                ("mode", models.CharField(blank=True, max_length=16)),
                ("options", reviewhub.threads.fields.JSONText(default=list)),
                ("other", models.BooleanField(default=False)),
                ("schema", reviewhub.threads.fields.JSONText(null=True)),
                ("scope", models.CharField(blank=True, max_length=32)),
                ("scope_arguments", reviewhub.threads.fields.JSONText(default=list)),
                ("secret_arguments", reviewhub.threads.fields.JSONText(default=list)),
                (
                    "rule",
                    reviewhub.threads.fields.JSONText(
                        help_text="The rule's id and name, as an author in the trail.", null=True
                    ),
                ),
                ("approvals_needed", models.PositiveSmallIntegerField(default=1)),
                ("role_needed", models.CharField(blank=True, max_length=16)),
                ("reason_needed", models.BooleanField(default=False)),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("allowed", "Allowed"),
                            ("denied", "Denied"),
                            ("answered", "Answered"),
                            ("expired", "Expired"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="pending",
                        max_length=16,
                    ),
                ),
                ("settled_at", models.DateTimeField(blank=True, null=True)),
                (
                    "settled_by",
                    reviewhub.threads.fields.JSONText(help_text="Kind, id and name.", null=True),
                ),
                ("decision", models.CharField(blank=True, max_length=16)),
                ("reason", models.TextField(blank=True)),
                ("answer", reviewhub.threads.fields.JSONText(null=True)),
                ("edited", reviewhub.threads.fields.JSONText(editable=False, null=True)),
                (
                    "chased",
                    models.PositiveSmallIntegerField(
                        default=0, help_text="How many of CHASES are done."
                    ),
                ),
                (
                    "chase_at",
                    models.DateTimeField(blank=True, help_text="When the next is due.", null=True),
                ),
                (
                    "call",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="requests",
                        to="threads.call",
                    ),
                ),
                (
                    "requester",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="accounts.team",
                    ),
                ),
                (
                    "thread",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="requests",
                        to="threads.thread",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Claim",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "request",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="claim",
                        to="approvals.approvalrequest",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Comment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField(help_text="Masked.")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "request",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="comments",
                        to="approvals.approvalrequest",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ("id",),
            },
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("decision", models.CharField(max_length=16)),
                ("reason", models.TextField(blank=True)),
                (
                    "arguments",
                    reviewhub.threads.fields.JSONText(help_text="As edited, masked.", null=True),
                ),
                (
                    "request",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="decisions",
                        to="approvals.approvalrequest",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Grant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("public_id", models.UUIDField(default=uuid.uuid4, unique=True, verbose_name="id")),
                ("session", models.CharField(max_length=400)),
                ("agent", models.CharField(max_length=128)),
                ("tool", models.CharField(max_length=256)),
                (
                    "scope",
                    models.CharField(
                        help_text="Digest of the tool and the scope's values.", max_length=32
                    ),
                ),
                (
                    "scope_values",
                    reviewhub.threads.fields.JSONText(
                        default=dict, help_text="Masked. Empty if any arguments are covered."
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField()),
                ("revoked_at", models.DateTimeField(blank=True, null=True)),
                (
                    "granted_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "request",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="approvals.approvalrequest",
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="accounts.team"
                    ),
                ),
                (
                    "thread",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="grants",
                        to="threads.thread",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Halt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "agent",
                    models.CharField(
                        blank=True, help_text="Empty for every agent.", max_length=128
                    ),
                ),
                ("reason", models.CharField(blank=True, max_length=500)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "set_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        blank=True,
                        help_text="Empty for every team.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="accounts.team",
                    ),
                ),
            ],
            options={
                "ordering": ("id",),
            },
        ),
        migrations.CreateModel(
            name="Rule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                (
                    "effect",
                    models.CharField(
                        choices=[("allow", "allow"), ("ask", "ask"), ("deny", "deny")], max_length=8
                    ),
                ),
                ("agent", models.CharField(blank=True, max_length=500)),
                ("tool", models.CharField(blank=True, max_length=500)),
                ("condition", models.TextField(blank=True)),
                ("message", models.CharField(blank=True, max_length=500)),
                ("approvals", models.PositiveSmallIntegerField(default=1)),
                ("role", models.CharField(blank=True, max_length=16)),
                ("needs_reason", models.BooleanField(default=False)),
                ("deadline", models.PositiveIntegerField(blank=True, null=True)),
                ("outside", models.BooleanField(default=False)),
                ("enabled", models.BooleanField(default=True)),
                ("version", models.PositiveIntegerField(default=1)),
                (
                    "team",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="accounts.team",
                    ),
                ),
            ],
            options={
                "ordering": ("name", "id"),
            },
        ),
        migrations.CreateModel(
            name="RuleVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("version", models.PositiveIntegerField()),
                ("body", reviewhub.threads.fields.JSONText()),
                ("saved_by", models.CharField(max_length=150)),
                ("saved_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "rule",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="approvals.rule",
                    ),
                ),
            ],
            options={
                "ordering": ("-version",),
            },
        ),
        migrations.AddIndex(
            model_name="approvalrequest",
            index=models.Index(fields=["team", "id"], name="request_team"),
        ),
        migrations.AddIndex(
            model_name="approvalrequest",
            index=models.Index(fields=["session"], name="request_session"),
        ),
        migrations.AddIndex(
            model_name="approvalrequest",
            index=models.Index(
                condition=models.Q(("status", "pending")),
                fields=["team", "id"],
                name="request_pending",
            ),
        ),
        migrations.AddIndex(
            model_name="approvalrequest",
            index=models.Index(
                condition=models.Q(("status", "pending")),
                fields=["id", "team", "agent", "tool", "risk"],
                name="request_oldest",
            ),
        ),
        migrations.AddIndex(
            model_name="approvalrequest",
            index=models.Index(
                condition=models.Q(("expires_at__isnull", False), ("status", "pending")),
                fields=["expires_at"],
                name="request_deadline",
            ),
        ),
        migrations.AddIndex(
            model_name="approvalrequest",
            index=models.Index(
                condition=models.Q(("chase_at__isnull", False), ("status", "pending")),
                fields=["chase_at"],
                name="request_chase",
            ),
        ),
        migrations.AddConstraint(
            model_name="decision",
            constraint=models.UniqueConstraint(fields=("request", "user"), name="one_vote_each"),
        ),
        migrations.AddIndex(
            model_name="grant",
            index=models.Index(
                condition=models.Q(("revoked_at", None)),
                fields=["session", "scope"],
                name="grant_session",
            ),
        ),
        migrations.AddConstraint(
            model_name="halt",
            constraint=models.UniqueConstraint(fields=("team", "agent"), name="one_halt_in_a_team"),
        ),
        migrations.AddConstraint(
            model_name="halt",
            constraint=models.UniqueConstraint(
                condition=models.Q(("team", None)), fields=("agent",), name="one_hub_halt"
            ),
        ),
        migrations.AddConstraint(
            model_name="rule",
            constraint=models.UniqueConstraint(fields=("team", "name"), name="rule_name_in_a_team"),
        ),
        migrations.AddConstraint(
            model_name="rule",
            constraint=models.UniqueConstraint(
                condition=models.Q(("team", None)), fields=("name",), name="hub_rule_name"
            ),
        ),
        migrations.AddConstraint(
            model_name="ruleversion",
            constraint=models.UniqueConstraint(fields=("rule", "version"), name="rule_version"),
        ),
    ]
