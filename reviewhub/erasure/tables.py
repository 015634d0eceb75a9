"""Every table that can hold text, and what erasure does with a row that has it.

A test fails for a model with a column of text that is in neither `TABLES` nor `EXEMPT`.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from django.apps import apps
from django.db.models import Model

_TEXT_TYPES = {"BinaryField", "CharField", "JSONField", "SlugField", "TextField"}
# Digests and ids that the hub makes up. A short text could turn up in one by chance.
_MADE_UP = {
    *("digest", "fingerprint", "family", "origin", "place", "story", "keys", "scope", "attempt"),
    *("agent_version", "definitions", "shared_session", "message_id", "session_hash", "password"),
    *("checkpoint_id", "parent_id", "run_id", "task_id", "version", "versions", "encoding"),
}


class Fate(Enum):
    """What erasure does with a row that holds the text."""

    # The row's thread is erased, with its source and forks. With no thread, its outside call is.
    WITH_TARGET = auto()
    DELETE = auto()  # the row alone
    REWORD = auto()  # the row stays, with stars for the text
    KEEP = auto()  # the receipt names it


@dataclass(frozen=True)
class Table:
    """`team`, `thread` and `call` are lookups. Only a superuser searches a table with no team."""

    label: str
    fate: Fate
    team: str = ""
    thread: str = ""
    call: str = ""  # the public id of its outside call, where it has no thread
    noun: str = ""  # on the receipt. For a part of a thread, it says where the text was found
    advice: str = ""  # how to be rid of a row that is kept
    # Columns that name an account, an agent or a rule. A match in one erases nothing, or erasing
    # a customer would delete the threads of a reviewer who has the same name.
    report_only: tuple[str, ...] = ()
    secret: tuple[str, ...] = ()  # a team's admin could guess these letter by letter
    skip: tuple[str, ...] = ()

    @property
    def model(self) -> Any:
        return apps.get_model(self.label)

    @property
    def columns(self) -> list[str]:
        left_out = {*_MADE_UP, *self.report_only, *self.secret, *self.skip}
        return [name for name in text_columns(self.model) if name not in left_out]


def text_columns(model: type[Model]) -> list[str]:
    fields = (each for each in model._meta.concrete_fields if not each.choices)
    return [each.name for each in fields if each.get_internal_type() in _TEXT_TYPES]


def _of_thread(label: str, thread: str = "thread", **more: Any) -> Table:
    return Table(label, Fate.WITH_TARGET, team=f"{thread}__team", thread=thread, **more)


def _of_request(label: str, **more: Any) -> Table:
    return Table(
        label,
        Fate.WITH_TARGET,
        team="request__team",
        thread="request__thread",
        call="request__story",
        **more,
    )


def _kept(label: str, team: str, noun: str, advice: str, **more: Any) -> Table:
    return Table(label, Fate.KEEP, team=team, noun=noun, advice=advice, **more)


STATE = "messages or state"
_MEMBER = "user__memberships__team"
_EDIT = "Change it in the admin site."
_THEIR_OWN = "Its owner can remove it on their profile."

TABLES = (
    Table(
        "threads.Thread",
        Fate.WITH_TARGET,
        team="team",
        thread="pk",
        noun="id, title, context, secrets or error",
        report_only=("on_behalf_of", "runner"),
    ),
    _of_thread("threads.SearchText", noun="search text"),
    _of_thread("threads.MoreSearchText", noun="search text"),
    _of_thread("threads.Checkpoint", noun=STATE),
    _of_thread(
        "threads.Call",
        noun="calls to tools or models",
        report_only=("author",),
        skip=("effect", "key", "usage"),
    ),
    _of_thread("threads.Signal", noun="signals", report_only=("sender",)),
    _of_thread("threads.StopNotice", noun="reason for stopping"),
    _of_thread("files.File", "holdings__thread", noun="files"),
    _of_thread("langgraph.SavedCheckpoint", "owner", noun=STATE),
    _of_thread("langgraph.SavedValue", "owner", noun=STATE),
    _of_thread("langgraph.SavedWrite", "owner", noun=STATE),
    _of_thread("langgraph.SavedPiece", "owner", noun=STATE),
    Table(
        "approvals.ApprovalRequest",
        Fate.WITH_TARGET,
        team="team",
        thread="thread",
        call="story",
        noun="requests",
        report_only=("settled_by", "approvers", "assigned", "rule"),
    ),
    _of_request("approvals.Decision", noun="votes"),
    _of_request("approvals.EditPreview", noun="edit previews"),
    _of_request("approvals.Grant", noun="grants"),
    _of_request("notifications.SlackMessage", noun="Slack records", skip=("ts",)),
    Table(
        "outside.OutsideCall",
        Fate.WITH_TARGET,
        team="team",
        call="public_id",
        report_only=("agent", "decided_by"),
        skip=("key", "protocol"),
    ),
    Table("approvals.Comment", Fate.DELETE, team="request__team", noun="Comments"),
    Table("notifications.Delivery", Fate.DELETE, team="team", noun="Deliveries"),
    Table("langgraph.StoreItem", Fate.DELETE, team="team", noun="Items in hosted graphs' store"),
    Table(
        "approvals.RuleVersion",
        Fate.DELETE,
        team="rule__team",
        noun="Saved versions of rules",
        report_only=("saved_by",),
    ),
    Table("admin.LogEntry", Fate.DELETE, noun="Entries in the admin site's history"),
    Table("axes.AccessAttempt", Fate.DELETE, noun="Counts of failed sign-ins"),
    Table("axes.AccessFailureLog", Fate.DELETE, noun="Records of failed sign-ins"),
    Table("axes.AccessLog", Fate.DELETE, noun="Records of sign-ins"),
    Table("sessions.Session", Fate.DELETE, noun="Browser sessions", skip=("session_key",)),
    Table(
        "approvals.Halt", Fate.REWORD, team="team", noun="Reasons of halts", report_only=("agent",)
    ),
    Table("accounts.Token", Fate.REWORD, noun="Names of tokens", skip=("prefix", "submission")),
    Table("aap.Instance", Fate.REWORD, team="team", noun="Names of AAP instances"),
    Table(
        "insights.Rollup",
        Fate.REWORD,
        team="team",
        noun="Periods in Insights",
        report_only=("team",),
    ),
    _kept("aap.Receipt", "", "AAP receipt", "It goes after nine days.", skip=("key", "answer")),
    _kept("approvals.Rule", "team", "Rule", "Change or delete it, and erase again."),
    _kept("langgraph.ResumeValues", "team", "Resume values", _EDIT),
    _kept("threads.Definition", "", "Agent's prompt", "Erase or prune the threads that use it."),
    _kept("runner.Runner", "", "Runner", "It comes from an agent's file."),
    _kept("accounts.User", "memberships__team", "Account", f"{_EDIT} Usernames are fixed."),
    _kept("accounts.Team", "pk", "Team", f"{_EDIT} Slugs are fixed."),
    _kept("accounts.Group", "team", "Group", "Delete it in the admin site."),
    _kept("account.EmailAddress", _MEMBER, "Address from sign-on", "It belongs to an account."),
    _kept("socialaccount.SocialAccount", "", "Sign-on identity", _THEIR_OWN),
    _kept(
        "notifications.Endpoint",
        "team",
        "Endpoint",
        "Change or remove it.",
        secret=("url", "secret"),
    ),
    _kept(
        "notifications.Stream",
        team="team",
        noun="Audit stream",
        advice=_EDIT,
        secret=("url", "authorization", "secret"),
    ),
    _kept("notifications.Preference", _MEMBER, "Notification filter", _THEIR_OWN),
    _kept("notifications.SlackAccount", _MEMBER, "Slack account", _THEIR_OWN),
    _kept("notifications.Device", "", "Device", _THEIR_OWN, skip=("public_key", "auth_secret")),
)

_GENERATED = "Holds only ids, digests, keys or counts that no user writes."
_FRAMEWORK = "Django's or a library's own, which the hub never fills with what users write."

EXEMPT = {
    "audit.AuditEvent": "Searched and erased by erasure.events, through the trail's own action.",
    "audit.CallRecord": "Made from events, and made again when one of their details is erased.",
    "audit.Integrity": _GENERATED,
    "audit.SignedHead": _GENERATED,
    "mfa.Authenticator": _GENERATED,
    "audit.ChainHead": _GENERATED,
    "encryption.StoredKey": _GENERATED,
    "files.Holding": _GENERATED,
    "insights.Position": _GENERATED,
    "insights.CountedTokens": _GENERATED,
    "notifications.AllowedNetwork": "Holds only a range of addresses.",
    "notifications.PushKey": _GENERATED,
    "notifications.SlackCode": _GENERATED,
    "notifications.SlackPause": _GENERATED,
    "notifications.SlackReceipt": _GENERATED,
    "operations.ModelErrorCount": _GENERATED,
    "toolboxes.Cancellation": _GENERATED,
    "toolboxes.ToolboxCall": _GENERATED,
    "toolboxes.ToolboxRequest": _GENERATED,
    "procrastinate.ProcrastinateEvent": _GENERATED,
    "procrastinate.ProcrastinateJob": "A job holds only the row number of a thread to look at.",
    "procrastinate.ProcrastinatePeriodicDefer": _GENERATED,
    "account.EmailConfirmation": _FRAMEWORK,
    "auth.Group": _FRAMEWORK,
    "auth.Permission": _FRAMEWORK,
    "contenttypes.ContentType": _FRAMEWORK,
    "socialaccount.SocialApp": _FRAMEWORK,
    "socialaccount.SocialToken": _FRAMEWORK,
}
