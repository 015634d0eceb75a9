import uuid
from datetime import datetime, timedelta
from typing import Any, Self

from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Now
from django.utils import timezone

from reviewhub.accounts.models import Team, User
from reviewhub.approvals.models import ApprovalRequest, Halt, RequestStatus
from reviewhub.core.encryption.fields import EncryptedChars, EncryptedText
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import Actor
from reviewhub.threads.fields import EncryptedJSON, JSONText

# Long enough for a suspended agent to be woken. The gate looks again as the call starts.
APPROVAL_LASTS = timedelta(hours=1)
CLAUDE_CODE = "claude-code"  # as a call's protocol


def digest(*texts: str) -> str:
    """Stands in a column for texts of any length and content."""
    return codec.digest(*map(codec.clean_text, texts)).hex()


class CallQuerySet(models.QuerySet["OutsideCall"]):
    def pending(self) -> Self:
        return self.filter(status=RequestStatus.PENDING)

    def due(self) -> Self:
        """Those that still wait, although what they waited for has happened."""
        now = Now()
        halts = Halt.objects.filter(
            Q(team=None) | Q(team=OuterRef("team")), Q(agent="") | Q(agent=OuterRef("agent"))
        )
        asking = Q(request__status=RequestStatus.PENDING, request__expires_at__gt=now)
        held = Q(Exists(halts), held=True, deadline__gt=now)
        return self.pending().exclude(asking).exclude(held)


class OutsideCall(models.Model):
    """A call that an outside agent proposed, and what the agent has been told of it.

    Its status changes a moment after its card's, because a person's yes still goes to the gate.
    """

    public_id = models.UUIDField("id", default=uuid.uuid4, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    team = models.ForeignKey(Team, models.PROTECT, db_index=False)
    program = models.ForeignKey(User, models.PROTECT, db_index=False, related_name="+")
    protocol = models.CharField(max_length=16)
    key = EncryptedChars(
        max_length=32, null=True, help_text="Finds it again on a retry.", repeatable=True
    )
    fingerprint = EncryptedChars(max_length=32, help_text="Tells a retry from another call.")
    submission = EncryptedText(blank=True, help_text="As sent, if the protocol echoes it.")

    agent = models.CharField(max_length=128)
    session = models.CharField(max_length=400)
    project = models.TextField(
        blank=True, default="", help_text="Its session's folder. Version 0.1 left this empty."
    )
    tool = models.CharField(max_length=256)
    arguments = EncryptedJSON(default=dict, help_text="Not masked: rules must see what will run.")
    details = EncryptedJSON(default=dict)
    agent_reason = EncryptedText(blank=True)
    read_only = models.BooleanField(default=False)
    editable = models.BooleanField(default=False)
    grantable = models.BooleanField(default=False)
    # Whether the agent consumes the approval in a request of its own.
    starts_later = models.BooleanField(default=False, help_text="Not as it hears the yes.")
    deadline = models.DateTimeField()

    request = models.ForeignKey(ApprovalRequest, models.SET_NULL, null=True, related_name="+")
    status = models.CharField(max_length=16, choices=RequestStatus, default=RequestStatus.PENDING)
    held = models.BooleanField(default=False, help_text="It was allowed, and met a halt.")
    edited = models.BooleanField(default=False)
    decided_at = models.DateTimeField(null=True)
    decided_by = JSONText(null=True, help_text="Kind, id and name.")
    reason = EncryptedText(blank=True)
    note_to_agent = EncryptedText(blank=True, default="", help_text="From each of its cards.")

    started_at = models.DateTimeField(null=True)
    attempt = models.CharField(max_length=32, blank=True, help_text="Who took the approval.")
    barred = EncryptedText(blank=True, help_text="Why it could not start, though allowed.")
    outcome = EncryptedJSON(null=True)
    reported_at = models.DateTimeField(null=True)

    objects = CallQuerySet.as_manager()

    class Meta:
        constraints = (models.UniqueConstraint(fields=["program", "key"], name="outside_key"),)
        indexes = (
            models.Index(fields=["program", "created_at"], name="outside_pace"),
            models.Index(fields=["session", "id"], name="outside_session"),
            models.Index(fields=["decided_at"], name="outside_decided"),
            models.Index(fields=["program"], name="outside_pending", condition=Q(status="pending")),
        )

    def __str__(self) -> str:
        return f"{self.tool} ({self.public_id})"

    @property
    def pending(self) -> bool:
        return self.status == RequestStatus.PENDING

    @property
    def allowed(self) -> bool:
        return self.status == RequestStatus.ALLOWED

    @property
    def cwd(self) -> str:
        return str(self.details.get("cwd", ""))

    @property
    def author(self) -> Actor | None:
        return Actor(*self.decided_by) if self.decided_by else None

    @property
    def start_by(self) -> datetime:
        assert self.decided_at
        return self.decided_at + APPROVAL_LASTS

    @property
    def about(self) -> dict[str, Any]:
        """The columns that tie an audit event to this call."""
        return {
            "team": self.team.slug,
            "subject": f"call:{self.public_id}",
            "call": str(self.public_id),
            "agent": self.agent,
            "tool": self.tool,
        }
