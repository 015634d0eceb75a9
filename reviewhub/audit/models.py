"""The trail, and what is worked out from it. With no foreign keys, it outlives what it names."""

import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any, cast

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models.lookups import In

from reviewhub.audit.chain import Link
from reviewhub.runtime.basics.actors import Actor, ActorKind
from reviewhub.runtime.basics.audit_actions import Action

LAST_SEQ = 2**63 - 1
# The other kinds of author are so common that a page of them is found without an index.
INDEXED_KINDS = ("program", "grant", "rule", "hook", "clock")


class SequenceField(models.BigIntegerField):
    def db_type(self, connection: BaseDatabaseWrapper) -> str | None:
        # Only a key spelt "integer" becomes SQLite's own row id, which needs no second index.
        return "integer" if connection.vendor == "sqlite" else super().db_type(connection)


class Stretch(models.Func):
    """Which run of 256 events a number falls in.

    After a column in an index, it keeps that column's events nearly in order, and takes next to no
    room, since PostgreSQL stores a repeated key once.
    """

    template = "(%(expressions)s / 256)"
    output_field = models.BigIntegerField()

    def as_sqlite(self, compiler: Any, connection: BaseDatabaseWrapper, **_: Any) -> Any:
        # SQLite's indexes hold the row's number anyway, so the exact number takes no more room.
        return self.as_sql(compiler, connection, template="%(expressions)s")


class Unindexed(models.Func):
    """A text column, written so that the database cannot choose its index over a better one."""

    template = "(%(expressions)s || '')"


def action_in(actions: Iterable[str]) -> In:
    """To narrow a search by thread, call or author, whose index is far better than the actions'."""
    return In(Unindexed("action"), list(actions))


def _in_order(name: str, column: str, only: models.Q | None = None) -> models.Index:
    return models.Index(models.F(column), Stretch("seq"), name=name, condition=only)


class AuditEvent(models.Model):
    """Written only by `trail.record`. `detail` is JSON text, and null once erased."""

    seq = SequenceField("number", primary_key=True)
    at = models.DateTimeField("time")
    version = models.SmallIntegerField("format version")
    team = models.TextField(blank=True)
    actor_kind = models.TextField()
    actor_id = models.TextField()
    actor_name = models.TextField()
    action = models.TextField()
    subject = models.TextField(blank=True)
    thread = models.TextField(blank=True)
    call = models.TextField(blank=True)
    agent = models.TextField(blank=True)
    tool = models.TextField(blank=True)
    detail = models.TextField(null=True)
    salt = models.BinaryField(null=True)
    digest = models.BinaryField()
    hash = models.BinaryField()

    class Meta:
        db_table = "audit_event"
        verbose_name = "event"
        default_permissions = ("view",)
        indexes = (
            models.Index(fields=["thread"], name="audit_event_thread"),
            models.Index(fields=["call"], name="audit_event_call"),
            models.Index(fields=["at"], name="audit_event_at"),
            _in_order("audit_event_team", "team"),
            _in_order("audit_event_action", "action"),
            _in_order("audit_event_agent", "agent"),
            _in_order("audit_event_tool", "tool"),
            # Partial, so that the runner's events, which are most of them, do not pay for them.
            _in_order("audit_event_person", "actor_name", models.Q(actor_kind="person")),
            _in_order(
                "audit_event_kind",
                "actor_kind",
                # SQLite sees that a query falls under an OR, but not under an IN.
                models.Q(*[("actor_kind", kind) for kind in INDEXED_KINDS], _connector="OR"),
            ),
            models.Index(
                fields=["actor_id"],
                name="audit_event_grant",
                condition=models.Q(actor_kind="grant"),
            ),
            models.Index(
                fields=["subject"],
                name="audit_event_origin",
                condition=models.Q(action=Action.GRANT_GIVEN.value)
                | models.Q(action=Action.AUDIT_ERASED.value),
            ),
        )

    def __str__(self) -> str:
        return f"#{self.seq} {self.action}"

    @property
    def actor(self) -> Actor:
        return Actor(cast(ActorKind, self.actor_kind), self.actor_id, self.actor_name)

    @property
    def erased(self) -> bool:
        return self.detail is None

    @cached_property
    def data(self) -> dict[str, Any]:
        """The detail, parsed. Empty once erased, or if tampering has left it unreadable."""
        try:
            parsed = json.loads(self.detail or "{}")
        except ValueError:
            return {}
        return parsed if isinstance(parsed, dict) else {}


class ChainHead(models.Model):
    """One row: the newest event. Its lock makes numbers gapless and commit in order."""

    id = SequenceField(primary_key=True)
    seq = models.BigIntegerField("number")
    hash = models.BinaryField()

    class Meta:
        db_table = "audit_head"
        default_permissions = ("view",)

    def __str__(self) -> str:
        return f"Chain head at #{self.seq}"


class CallRecord(models.Model):
    """What a call's events add up to. `calls.summary` works it out, and can do so again."""

    seq = SequenceField("first event", primary_key=True)
    call = models.TextField()
    at = models.DateTimeField("time")
    team = models.TextField()
    thread = models.TextField(blank=True)
    agent = models.TextField()
    tool = models.TextField(blank=True)
    risk = models.TextField(blank=True)
    requester = models.TextField(blank=True)
    on_behalf_of = models.TextField(blank=True)
    # Each name has a space on either side, so that a filter can match a whole one.
    decided_by = models.TextField(blank=True)
    author_kind = models.TextField(blank=True)
    author_id = models.TextField(blank=True)
    author_name = models.TextField(blank=True)
    channel = models.TextField(blank=True)
    rule = models.TextField(blank=True)
    self_approved = models.BooleanField(default=False)
    outcome = models.TextField()
    reused = models.BooleanField(default=False, help_text="It got a result without running.")

    class Meta:
        db_table = "audit_call"
        default_permissions = ("view",)
        indexes = (
            models.Index(fields=["at"], name="audit_call_at"),
            *(
                _in_order(f"audit_call_{column}", column)
                for column in ("team", "agent", "tool", "risk", "outcome", "requester")
            ),
        )

    def __str__(self) -> str:
        return f"Call {self.call}"

    @property
    def deciders(self) -> list[str]:
        return self.decided_by.split()

    @property
    def author(self) -> Actor | None:
        kind = cast(ActorKind, self.author_kind)
        return Actor(kind, self.author_id, self.author_name) if kind else None


class CallsPosition(models.Model):
    """One row: the last event that the calls' rows include."""

    id = SequenceField(primary_key=True)
    seq = models.BigIntegerField(default=0)

    class Meta:
        db_table = "audit_calls_position"
        default_permissions = ("view",)

    def __str__(self) -> str:
        return f"Calls up to #{self.seq}"


class Integrity(models.Model):
    """One row: how far the hub has verified its own trail, and what it found."""

    id = SequenceField(primary_key=True)
    revision = models.BigIntegerField(default=0, help_text="Lets one process at a time move it.")
    checked_at = models.DateTimeField(null=True)
    # The newest event that has been verified. The chain must go on passing through it.
    newest_seq = models.BigIntegerField(default=0)
    newest_hash = models.BinaryField(default=bytes(32))
    # How far the current pass over the whole trail has come.
    pass_seq = models.BigIntegerField(default=0)
    pass_hash = models.BinaryField(default=bytes(32))
    passed_at = models.DateTimeField(null=True, help_text="When a pass last reached the end.")
    full_check = models.BooleanField(default=True, help_text="This pass is a full check.")
    broken_at = models.BigIntegerField(null=True)
    problem = models.TextField(blank=True)

    class Meta:
        db_table = "audit_integrity"
        default_permissions = ("view",)

    def __str__(self) -> str:
        return self.status

    @property
    def status(self) -> str:
        if self.broken_at is not None:
            return "broken"
        return "checking" if self.full_check else "intact"

    @property
    def verified_to(self) -> int:
        reached = self.pass_seq if self.status == "checking" else self.newest_seq
        return reached if self.broken_at is None else max(0, self.broken_at - 1)


class SignedHead(models.Model):
    """The chain's head at one time, as the hub signed it."""

    seq = SequenceField("number", primary_key=True)
    hash = models.BinaryField()
    at = models.DateTimeField("time")
    document = models.TextField(help_text="What `signing.sign` made: a line of an anchor file.")

    class Meta:
        db_table = "audit_signed_head"
        default_permissions = ("view",)

    def __str__(self) -> str:
        return f"Signed head at #{self.seq}"

    @property
    def head(self) -> Link:
        return Link(self.seq, bytes(self.hash))
