import uuid
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from reviewhub.accounts.models import Team
from reviewhub.core.encryption.fields import EncryptedChars, EncryptedText
from reviewhub.runtime.basics import codec, obvious_secrets
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.gate.cards import ASK_STARTER, PRIORITIES, Approver, Request, Routing, Terms
from reviewhub.runtime.gate.scopes import Scope, scopes_of
from reviewhub.threads.fields import EncryptedJSON, JSONText
from reviewhub.threads.models import Call, Thread

if TYPE_CHECKING:
    from reviewhub.approvals.models.edit_previews import EditPreview

# What the clock does before a deadline, and after what share of the time allowed.
CHASES = ((Action.REQUEST_REMINDED, 0.5), (Action.REQUEST_ESCALATED, 0.75))

# What belongs in the inbox, its counts and its figures: all but the questions for a starter.
FOR_REVIEWERS = ~Q(source=ASK_STARTER)


class Kind(models.TextChoices):
    APPROVAL = "approval"
    QUESTION = "question"
    BREAKPOINT = "breakpoint"
    UNKNOWN_OUTCOME = "unknown_outcome"


class RequestStatus(models.TextChoices):
    PENDING = "pending"
    ALLOWED = "allowed"
    DENIED = "denied"
    ANSWERED = "answered"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


class ApprovalRequest(models.Model):
    """What a person is asked. Only the fields from `status` on change, and a breakpoint's words.

    Everything here is stored masked, except `edited`, which the runner needs whole.
    """

    public_id = models.UUIDField("id", default=uuid.uuid4, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    team = models.ForeignKey(Team, models.PROTECT, db_index=False)
    requester = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, db_index=False, related_name="+"
    )
    session = models.CharField(max_length=400)
    thread = models.ForeignKey(Thread, models.CASCADE, null=True, related_name="requests")
    call = models.ForeignKey(Call, models.CASCADE, null=True, related_name="requests")
    story = models.CharField(max_length=64, help_text="The `call` of its events in the trail.")
    supersedes = models.UUIDField(null=True, blank=True)
    agent = models.CharField(max_length=128)
    agent_version = models.CharField(max_length=64, blank=True)
    scripted = models.BooleanField(default=False)

    # The card: see `runtime.gate.cards.Card`.
    kind = models.CharField(max_length=16, choices=Kind)
    source = models.CharField(max_length=32)
    offers = JSONText(default=list)
    tool = models.CharField(max_length=256, blank=True)
    arguments = EncryptedJSON(default=dict)
    details = EncryptedJSON(default=dict)
    risk = models.CharField(max_length=8, blank=True)
    node = models.TextField(blank=True)
    agent_reason = EncryptedText(blank=True)
    note = EncryptedText(blank=True)
    question = EncryptedText(blank=True)
    mode = models.CharField(max_length=16, blank=True)
    options = EncryptedJSON(default=list)
    other = models.BooleanField(default=False)
    schema = EncryptedJSON(null=True)
    scope = EncryptedChars(max_length=32, blank=True)
    scope_arguments = JSONText(default=list)
    secret_arguments = JSONText(default=list)
    # Version 0.1 left these empty.
    project = models.TextField(blank=True)
    effects = EncryptedJSON(
        default=list, help_text="Each one's kind, target, part, and if it asks."
    )
    scopes = EncryptedJSON(null=True, editable=False)
    keys = EncryptedJSON(default=list, editable=False)
    takes_note = models.BooleanField(default=False)
    stops_turn = models.BooleanField(default=False)

    # What it takes to allow it, and the rule that said so.
    rule = JSONText(null=True, help_text="The rule's id and name, as an author in the trail.")
    approvals_needed = models.PositiveSmallIntegerField(default=1)
    role_needed = models.CharField(max_length=16, blank=True)
    reason_needed = models.BooleanField(default=False)
    expires_at = models.DateTimeField(null=True, blank=True)
    deadline = models.PositiveIntegerField(
        null=True, blank=True, help_text="A rule's, in seconds. The agent may time out sooner."
    )

    # Who is told of it, and how soon. None of this changes who may decide.
    priority = models.CharField(
        max_length=8, choices=[(each, each) for each in PRIORITIES], default="normal"
    )
    assigned = JSONText(default=list, help_text="Usernames and groups. Empty for the whole team.")
    escalate_at = models.DateTimeField(null=True, blank=True)

    status = models.CharField(max_length=16, choices=RequestStatus, default=RequestStatus.PENDING)
    settled_at = models.DateTimeField(null=True, blank=True)
    settled_by = JSONText(null=True, help_text="Kind, id and name.")
    decision = models.CharField(max_length=16, blank=True)
    reason = EncryptedText(blank=True)
    note_to_agent = EncryptedText(blank=True, help_text="What went with the allow.")
    stopped = models.BooleanField(default=False, help_text="The denial also stopped the agent.")
    answer = EncryptedJSON(null=True)
    edited = EncryptedJSON(null=True, editable=False)
    approvers = JSONText(
        null=True, help_text="Whose yes counted: name, role, and if with a reason."
    )
    chased = models.PositiveSmallIntegerField(default=0, help_text="How many of CHASES are done.")
    chase_at = models.DateTimeField(null=True, blank=True, help_text="When the next is due.")
    escalated_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        indexes = (
            models.Index(fields=["team", "id"], name="request_team"),
            models.Index(fields=["session"], name="request_session"),
            models.Index(
                fields=["team", "id"], name="request_pending", condition=Q(status="pending")
            ),
            # The inbox and its filters. The primary key would go through the settled ones first.
            models.Index(
                fields=["id", "team", "agent", "tool", "risk"],
                name="request_oldest",
                condition=Q(status="pending"),
            ),
            # The Decided view, and the earlier decisions that stand beside a card.
            models.Index(
                fields=["settled_at"], name="request_settled", condition=Q(settled_at__isnull=False)
            ),
            models.Index(
                fields=["expires_at"],
                name="request_deadline",
                condition=Q(status="pending", expires_at__isnull=False),
            ),
            models.Index(
                fields=["chase_at"],
                name="request_chase",
                condition=Q(status="pending", chase_at__isnull=False),
            ),
        )

    def __str__(self) -> str:
        return f"{self.tool or self.kind} ({self.public_id})"

    @cached_property
    def starters_cache(self) -> dict[tuple[int, ...], set[int]]:
        """What `access.starters` has found, by the work's authors. It is never stored.

        A card asks once for each of its readers and buttons, and each answer may cost a query.
        """
        return {}

    def next_chase(self) -> tuple[datetime, Action] | None:
        """What the clock does next. It escalates once, at the earlier of the two times for that."""
        due = []
        if self.escalate_at and not self.escalated:
            due.append((self.escalate_at, Action.REQUEST_ESCALATED))
        if self.expires_at and self.chased < len(CHASES):
            action, share = CHASES[self.chased]
            if not (action == Action.REQUEST_ESCALATED and self.escalated):
                due.append((self.created_at + (self.expires_at - self.created_at) * share, action))
        return min(due, default=None)

    def plan_chase(self) -> None:
        self.chase_at = due[0] if (due := self.next_chase()) else None

    @property
    def pending(self) -> bool:
        return self.status == RequestStatus.PENDING

    @property
    def for_starter(self) -> bool:
        """Whether it is a question that only whoever started the thread can answer."""
        return self.kind == Kind.QUESTION and self.source == ASK_STARTER

    @property
    def context(self) -> dict[str, Any]:
        """What its thread was started with, masked."""
        return self.thread.mask(self.thread.context) if self.thread else {}

    @property
    def overdue(self) -> bool:
        return self.pending and self.expires_at is not None and self.expires_at <= timezone.now()

    @property
    def escalated(self) -> bool:
        """By a rule's `escalate_after`, or as its deadline drew near."""
        return self.escalated_at is not None or self.chased == len(CHASES)

    @property
    def note_may_go_unread(self) -> bool:
        """The Agent Approval Protocol carries a note, but its adapters need not pass one on."""
        return self.takes_note and self.thread_id is None and not self.stops_turn

    @property
    def reason_label(self) -> str:
        """Says who will read the text, since a person writes differently for each."""
        if self.kind == Kind.QUESTION:
            return "Reason, if you decline"
        if self.kind == Kind.BREAKPOINT:
            return "Reason, for the audit trail"
        what = "Reason, needed to allow" if self.reason_needed else "Note or reason"
        if self.note_may_go_unread:
            return f"{what}. With an allow, the agent may not read it"
        if self.takes_note:
            return f"{what}. The agent reads it"
        return f"{what}. The agent reads it only with a denial"

    def note_from(self, decision: str, typed: str) -> str:
        """A card or a Slack message has one text box. With an allow, it is also the note."""
        return typed if self.takes_note and decision.startswith("allow") else ""

    @property
    def can_stop(self) -> bool:
        """Whether a denial can also stop the agent."""
        return "deny" in self.offers and (self.thread_id is not None or self.stops_turn)

    @property
    def editable(self) -> bool:
        """Whether Allow once may carry other arguments."""
        return self.kind == Kind.APPROVAL and self.schema is not None

    @property
    def author(self) -> Actor | None:
        """Who or what settled it."""
        return Actor(*self.settled_by) if self.settled_by else None

    @property
    def terms(self) -> Terms:
        return Terms(self.approvals_needed, self.role_needed, self.reason_needed)

    @property
    def routing(self) -> Routing:
        after = (self.escalate_at - self.created_at).total_seconds() if self.escalate_at else None
        return Routing(tuple(self.assigned), self.priority, after, self.risk)

    def as_record(self) -> Request:
        """Where it stands, as the gate needs to know it."""
        approvers = tuple(Approver(*each) for each in self.approvers or ())
        if self.approvers is None and self.author:
            # Version 0.1 kept no such list, but whoever allowed a request had met its terms.
            reasoned = self.reason_needed or (bool(self.reason) and self.approvals_needed == 1)
            each = Approver(self.author.name, self.role_needed or "reviewer", reasoned)
            approvers = (each,) * self.approvals_needed
        answered = self.author, approvers, self.reason, self.answer, self.edited
        return Request(str(self.public_id), self.status, *answered, self.note_to_agent)

    def mask_edit(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Edited arguments as a page or the trail may show them."""
        mask = self.thread.mask if self.thread else obvious_secrets.mask
        return dict(mask(arguments))

    @property
    def arguments_decided(self) -> dict[str, Any]:
        """Masked. After an edit, these are the edited arguments."""
        return self.arguments if self.edited is None else self.mask_edit(self.edited)

    def preview_of_edit(self) -> "EditPreview | None":
        """What the person who settled it with an edit had been shown of that edit, if anything."""
        name = self.author.name if self.author else ""
        for seen in self.edit_previews.filter(user__username=name, found__isnull=False):
            if codec.digest(seen.arguments) == codec.digest(self.edited):
                return seen
        return None

    @property
    def offered_scopes(self) -> list[Scope]:
        """What Allow for session can cover, the recommended one first."""
        return [each for each in scopes_of(self) if each.id]

    @property
    def about(self) -> dict[str, Any]:
        """The columns that tie an audit event to this request."""
        return {
            "team": self.team.slug,
            "subject": f"request:{self.public_id}",
            "thread": self.thread.public_id if self.thread else "",
            "call": self.story,
            "agent": self.agent,
            "tool": self.tool,
        }


class Decision(models.Model):
    """One person's vote."""

    request = models.ForeignKey(
        ApprovalRequest, models.CASCADE, db_index=False, related_name="decisions"
    )
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    decision = models.CharField(max_length=16)
    reason = EncryptedText(blank=True)
    note = EncryptedText(blank=True, help_text="For the agent.")
    arguments = EncryptedJSON(null=True, help_text="As edited, masked.")

    class Meta:
        constraints = (models.UniqueConstraint(fields=["request", "user"], name="one_vote_each"),)

    def __str__(self) -> str:
        return f"{self.decision} by {self.user}"
