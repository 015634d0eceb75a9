from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Self

from django.conf import settings
from django.db import connection, models
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from reviewhub.accounts.models import Team
from reviewhub.core import db
from reviewhub.core.encryption import conversion, keyring
from reviewhub.core.encryption.fields import EncryptedBytes, EncryptedChars, EncryptedText
from reviewhub.core.search_index import SearchIndex, inside
from reviewhub.runtime.basics.codec import CODEC
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.basics.usage import Usage
from reviewhub.threads import titles
from reviewhub.threads.fields import EncryptedJSON, JSONText
from reviewhub.threads.words import fold


class Status(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


ACTIVE = (Status.QUEUED, Status.RUNNING, Status.WAITING)
_MOST_BLOCKS = 200


class ThreadQuerySet(models.QuerySet["Thread"]):
    def with_prefix(self, prefix: str) -> Self:
        """Those whose id begins with exactly this, found through the index."""
        if not prefix:
            return self
        if connection.vendor == "sqlite":  # whose LIKE ignores case, and the index
            return self.filter(public_id__gte=prefix, public_id__lt=prefix + "\U0010ffff")
        return self.filter(public_id__startswith=prefix)

    def with_words(self, words: Iterable[str], *, or_id: bool = False) -> Self:
        """Those whose title and input hold each folded word. With `or_id`, one may begin the id."""
        if not (words := set(words)):
            return self
        # With many blocks the words are common, and the newest threads soon fill a page.
        blocks = SEARCH_INDEX.candidates(words)
        among = self.filter(inside(blocks)) if len(blocks) <= _MOST_BLOCKS else self
        if keyring.is_on():
            return among._with_words_decrypted(words, or_id)
        wanted = Q()
        for word in words:
            in_id = Q(search_text__public_id__startswith=word) if or_id else Q()
            more = MoreSearchText.objects.filter(thread=OuterRef("pk"), text__contains=word)
            wanted &= Q(search_text__text__contains=word) | Exists(more) | in_id
        return among.filter(wanted)

    def _with_words_decrypted(self, words: set[str], or_id: bool) -> Self:
        among = {"thread__in": self.order_by().values("pk")}
        later: dict[int, set[str]] = defaultdict(set)
        more = MoreSearchText.objects.filter(**among).values_list("thread", "text")
        for pk, text in more.iterator():
            later[pk].update(word for word in words if word in text)
        texts = SearchText.objects.filter(**among).values_list("thread", "public_id", "text")
        found = [
            pk
            for pk, id, text in texts.iterator()
            if all(
                w in text or w in later.get(pk, ()) or (or_id and id.startswith(w)) for w in words
            )
        ]
        return self.filter(pk__in=db.value_list(found, "bigint"))


class Thread(models.Model):
    public_id = models.CharField("id", max_length=200, unique=True)
    title = EncryptedChars(max_length=200, blank=True)
    agent = models.CharField(max_length=128)
    agent_version = models.CharField(max_length=64)
    agent_source = models.TextField(blank=True, help_text="A hosted graph's file and variable.")
    engine = models.CharField(max_length=32, default="native")
    scripted = models.BooleanField(default=False, help_text="Driven by the demo's scripted model.")
    team = models.ForeignKey(Team, models.PROTECT, db_index=False)
    starter = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, db_index=False)
    authors = JSONText(default=list, help_text="Ids of everyone who gave it input or changed it.")
    on_behalf_of = models.CharField(
        max_length=150, blank=True, help_text="The username of whoever its starter acted for."
    )
    context = EncryptedJSON(
        default=dict, help_text="Given at its start. The model does not see it."
    )
    given_secrets = EncryptedJSON(default=dict, editable=False)
    shared_session = models.CharField(
        max_length=64, blank=True, help_text="For a toolbox's call: its client's session."
    )
    origin = EncryptedChars(max_length=32, help_text="Digest of the request that made it.")
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    status = models.CharField(max_length=16, choices=Status, default=Status.QUEUED)
    error = EncryptedText(blank=True, help_text="Why it failed or was cancelled.")
    note = EncryptedText(blank=True, help_text="What it waits for, other than a person.")
    wake_at = models.DateTimeField(null=True, blank=True)
    decided = models.BooleanField(
        default=False, help_text="A person's decision woke it, so runners take it first."
    )
    pause_requested = models.BooleanField(default=False)
    epoch = models.IntegerField(default=0)
    wakes = models.IntegerField(default=0)
    runner = models.CharField(max_length=128, blank=True)

    head = models.BigIntegerField(default=0, help_text="Newest checkpoint of the outermost graph.")
    tip = models.BigIntegerField(default=0, help_text="Newest checkpoint at any depth.")
    definitions = JSONText(default=dict, help_text="Each agent's frozen definition, by digest.")
    secret_values = EncryptedJSON(default=list, editable=False)

    family = models.CharField(max_length=32, db_index=True, help_text="Shared with its forks.")
    forked_from = models.ForeignKey(
        "self", models.DO_NOTHING, null=True, blank=True, related_name="forks"
    )
    forked_at = models.BigIntegerField(null=True, blank=True, help_text="The checkpoint.")
    branched = models.BooleanField(default=False, help_text="It is a fork, or has one.")

    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    cache_read_tokens = models.BigIntegerField(default=0)
    cache_write_tokens = models.BigIntegerField(default=0)
    priced_tokens = models.BigIntegerField(default=0, help_text="Those whose price is known.")
    priced_cost = models.FloatField(default=0, help_text="Of the priced tokens, in US dollars.")

    objects = ThreadQuerySet.as_manager()

    class Meta:
        # Nothing that changes at every step is indexed, so those updates stay in their page.
        indexes = (
            models.Index(fields=["team", "-id"], name="thread_team"),
            models.Index(fields=["status", "-id"], name="thread_status"),
            models.Index(fields=["agent", "-id"], name="thread_agent"),
            models.Index(fields=["starter", "-id"], name="thread_starter"),
            models.Index(
                fields=["wake_at"], name="thread_timer", condition=Q(wake_at__isnull=False)
            ),
        )

    def __str__(self) -> str:
        return self.public_id

    def save(self, **options: Any) -> None:
        super().save(**options)
        if "secret_values" in (options.get("update_fields") or ()):
            self.describe()

    def describe(self) -> None:
        """Write its title and searchable text anew. Needed after each input and each new secret."""
        secrets = Secrets(self.secret_values)
        history = [
            titles.Given.read(secrets, *row)
            for owner, last in reversed(list(self.lineage()))
            for row in _GIVEN.filter(thread=owner, pk__lte=last)
        ]
        self.title = titles.title(self.agent, history)
        Thread.objects.filter(pk=self.pk).update(title=self.title)
        first, *more = titles.searchable(self.title, history, secrets.mask(self.context))
        text = SearchText(thread_id=self.pk, public_id=fold(self.public_id), text=first)
        SearchText.objects.bulk_create(
            [text], update_conflicts=True, unique_fields=["thread"], update_fields=["text"]
        )
        SEARCH_INDEX.mark_stale(self.pk)
        if len(history) > 1:  # one input is always one part
            stored = dict(self.more_search_text.values_list("pk", "text"))
            outdated = [pk for pk, part in stored.items() if part not in more]
            MoreSearchText.objects.filter(pk__in=outdated).delete()
            new = (part for part in more if part not in stored.values())
            MoreSearchText.objects.bulk_create(
                MoreSearchText(thread=self, text=each) for each in new
            )

    @property
    def active(self) -> bool:
        return self.status in ACTIVE

    @property
    def usage(self) -> Usage:
        return Usage(*(getattr(self, name) for name in vars(Usage())))

    @property
    def session(self) -> str:
        """The key that its requests and grants share."""
        return self.shared_session or f"thread:{self.public_id}"

    @property
    def about(self) -> dict[str, Any]:
        """The columns that tie an audit event to this thread."""
        names = {"team": self.team.slug, "thread": self.public_id, "agent": self.agent}
        return {**names, "subject": f"thread:{self.public_id}"}

    def lineage(self) -> Iterator[tuple["Thread", int]]:
        """Itself and then each ancestor, with the last checkpoint of theirs in its history."""
        thread: Thread | None = self
        last = 2**63 - 1
        while thread is not None:
            yield thread, last
            last = min(last, thread.forked_at or 0)
            thread = thread.forked_from

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets(self.secret_values)

    def mask(self, value: Any) -> Any:
        """Whatever is shown of a thread's state, calls or title passes through here."""
        return self.secrets.mask(value)


class SearchText(models.Model):
    """What a search reads, masked and folded. It is apart because every step rewrites a thread."""

    thread = models.OneToOneField(
        Thread, models.CASCADE, primary_key=True, related_name="search_text"
    )
    public_id = models.TextField()
    text = EncryptedText()

    def __str__(self) -> str:
        return self.public_id


class MoreSearchText(models.Model):
    """A later part of a long thread's text, so that a follow-up does not write all of it again."""

    thread = models.ForeignKey(Thread, models.CASCADE, related_name="more_search_text")
    text = EncryptedText()

    def __str__(self) -> str:
        return self.text[:40]


def _search_texts(first: int, last: int) -> Iterator[str]:
    among = Q(thread__gte=first, thread__lte=last)
    for texts in SearchText.objects.filter(among).values_list("public_id", "text"):
        yield from texts
    yield from MoreSearchText.objects.filter(among).values_list("text", flat=True)


SEARCH_INDEX = SearchIndex(
    "threads_search",
    Thread,
    _search_texts,
    # An input may hold a secret that no tool has taken yet.
    key=lambda: keyring.encrypt(b"the index of threads", repeatable=True),
)
conversion.converting.connect(lambda **_: SEARCH_INDEX.forget(), weak=False)
conversion.other_tables.add(SEARCH_INDEX.name)


class Definition(models.Model):
    """An agent's model, system prompt and tool definitions, as some thread first saw them."""

    digest = models.CharField(max_length=32, primary_key=True)
    body = EncryptedJSON()

    def __str__(self) -> str:
        return self.digest


class Checkpoint(models.Model):
    """See `runtime.storage.records`. Links are plain ids, as those of a fork leave its thread."""

    created_at = models.DateTimeField(default=timezone.now)
    thread = models.ForeignKey(Thread, models.CASCADE, db_index=False, related_name="checkpoints")
    parent = models.BigIntegerField(null=True)
    base = models.BigIntegerField(null=True)
    anchor = models.BigIntegerField(null=True)
    step = models.IntegerField(default=0)
    codec = models.SmallIntegerField(default=CODEC)
    kind = models.CharField(max_length=8)
    node = models.TextField()
    next = JSONText(default=list)
    slot = EncryptedText(blank=True)
    graph = models.CharField(max_length=128, blank=True)
    change = EncryptedText()
    snapshot = EncryptedText(null=True)

    class Meta:
        indexes = (models.Index(fields=["thread", "id"], name="checkpoint_thread"),)

    def __str__(self) -> str:
        return f"{self.pk} ({self.node})"

    @property
    def prefix(self) -> str:
        return self.node[: self.node.rfind("/") + 1]

    @property
    def next_paths(self) -> list[str]:
        return [self.prefix + name for name in self.next]


_GIVEN = (
    Checkpoint.objects.filter(kind__in=("input", "fork"))
    .order_by("pk")
    .values_list(*titles.COLUMNS)
)


class Call(models.Model):
    """See `runtime.storage.records.Call`. `call_columns` knows where its result is kept."""

    created_at = models.DateTimeField(default=timezone.now)
    thread = models.ForeignKey(Thread, models.CASCADE, db_index=False, related_name="calls")
    checkpoint = models.BigIntegerField(help_text="The one that its node ran from.")
    finished_after = models.BigIntegerField(null=True)
    attempts = models.IntegerField(default=0)
    path = EncryptedText(repeatable=True)
    kind = models.CharField(max_length=16)
    name = models.TextField()
    status = models.CharField(max_length=16)
    arguments = EncryptedJSON(default=dict)
    result = EncryptedText()
    author = JSONText(null=True)
    usage = JSONText(null=True)
    notes = EncryptedJSON(default=dict)
    late = EncryptedJSON(null=True)
    effect = EncryptedBytes(null=True, repeatable=True)
    key = EncryptedBytes(null=True, repeatable=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["thread", "checkpoint", "path"], name="call_position"),
        )
        indexes = (
            models.Index(fields=["effect"], name="call_effect", condition=Q(effect__isnull=False)),
            models.Index(fields=["key"], name="call_key", condition=Q(key__isnull=False)),
        )

    def __str__(self) -> str:
        return f"{self.pk} ({self.name})"


class Signal(models.Model):
    """A value that was sent to a thread, and that no `wait_for` has taken yet."""

    created_at = models.DateTimeField(default=timezone.now)
    thread = models.ForeignKey(Thread, models.CASCADE, related_name="signals")
    name = models.CharField(max_length=128)
    value = EncryptedJSON(null=True)
    sender = JSONText()

    def __str__(self) -> str:
        return self.name


class StopNotice(models.Model):
    """A thread was cancelled, and a runner has yet to tell its `on_stop` hooks."""

    thread = models.ForeignKey(Thread, models.CASCADE, related_name="+")
    checkpoint = models.BigIntegerField(help_text="The thread's head when it was cancelled.")
    reason = EncryptedText()
    due_at = models.DateTimeField(default=timezone.now, help_text="Put off while a runner has it.")

    def __str__(self) -> str:
        return self.reason
