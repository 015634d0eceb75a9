"""The inbox's views, orders and search, for the pages and REST alike."""

import re
from datetime import timedelta
from itertools import product
from typing import Any
from unicodedata import normalize

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, TextField, Value, When
from django.db.models.functions import Coalesce, Concat

from reviewhub.accounts import access
from reviewhub.accounts.models import Group, Role, User
from reviewhub.approvals.models import FOR_REVIEWERS, ApprovalRequest, Decision, Kind, RequestStatus
from reviewhub.core.encryption import keyring
from reviewhub.core.encryption.fields import matching
from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.gate.cards import PRIORITIES, ROLES
from reviewhub.threads.words import LONGEST_SEARCH

Requests = QuerySet[ApprovalRequest]

VIEWS = ("mine", "allowable", "unclaimed")
ORDERS = ("oldest", "urgency")
# Those that can run to megabytes.
LARGE_COLUMNS = ("arguments", "details", "question", "answer", "edited")

# A rule that allows this little time means that the request is pressing.
_SHORT_DEADLINE = timedelta(hours=2)
# Every outside agent must name a time-out. One this long says nothing of when it is wanted.
_LONG_TIME_OUT = timedelta(days=1)
_SEARCHED = (
    "tool",
    "agent",
    "arguments",
    "question",
    "thread__title",
    "thread__public_id",
    "requester__username",
)
# Letters' forms that `upper` does not lead to: the sharp s, the final sigma and the Turkish i's.
_OTHER_FORMS = {"ss": ("sS", "ß", "ẞ"), "\u03c3": ("ς",), "i": ("İ", "\u0131")}


def in_view(requests: Requests, user: User, view: str) -> Requests:
    """Every view holds only pending requests that are for reviewers."""
    pending = requests.filter(FOR_REVIEWERS, status=RequestStatus.PENDING)
    voted = Exists(Decision.objects.filter(request=OuterRef("pk"), user=user))
    match view:
        case "mine":
            return pending.filter(Q(claim__user=user) | (Q(claim=None) & _assigned(user) & ~voted))
        case "allowable":
            return pending.filter(_may_allow(user), ~voted)
        case "unclaimed":
            return pending.filter(claim=None)
    raise Invalid(f"The view must be one of: {', '.join(VIEWS)}.")


def _assigned(user: User) -> Q:
    # With its quotes, a name matches only a whole item of the stored list.
    found = Q(assigned__icontains=codec.encode(user.username))
    groups = Group.objects.filter(places__membership__user=user)
    for team, name in groups.values_list("team", "name"):
        found |= Q(team=team, assigned__icontains=codec.encode(name))
    return found


def _may_allow(user: User) -> Q:
    """What `access.why_not` works out for one request."""
    has_role = Q(role_needed="")
    for role in ROLES:
        has_role |= Q(role_needed=role, team__in=access.teams_of(user, Role(role)))
    own_accounts = [user.pk, *user.programs.values_list("pk", flat=True)]
    own = Q(thread=None, requester__in=own_accounts)
    # The authors are stored as JSON text, where an id may be alone, first, in the middle or last.
    for pk, item in product(own_accounts, ("[{}]", "[{},", ",{},", ",{}]")):
        own |= Q(thread__isnull=False, thread__authors__contains=item.format(pk))
    teams = access.teams_of(user)
    barred = own & Q(team__in=teams.filter(allow_self_approval=False))
    anyone_may = Q(kind__in=(Kind.QUESTION, Kind.BREAKPOINT))
    return Q(team__in=teams) & (anyone_may | (has_role & ~barred))


def ordered(requests: Requests, order: str) -> Requests:
    """Neither order depends on the time now, so a request never changes places with another.

    Urgency goes by priority. Within one, a rule's short deadline comes first, so that the
    time-outs of outside agents cannot bury it. Then comes whatever else falls due, soonest first,
    and then the rest by risk and age.
    """
    if order == "oldest":
        return requests.order_by("pk")
    if order != "urgency":
        raise Invalid(f"The order must be one of: {', '.join(ORDERS)}.")
    # Only a rule gives a thread's request a deadline, and version 0.1 did not store its length.
    in_thread = Q(thread__isnull=False, expires_at__isnull=False)
    short = Q(deadline__lte=_SHORT_DEADLINE.total_seconds()) | (
        in_thread & Q(deadline=None) & Q(expires_at__lte=F("created_at") + _SHORT_DEADLINE)
    )
    expires = (
        in_thread | Q(deadline__isnull=False) | Q(expires_at__lte=F("created_at") + _LONG_TIME_OUT)
    )
    tiers = (short, expires | Q(escalate_at__isnull=False), Q(risk="high"), ~Q(risk="low"))
    priorities = [Q(priority=each) for each in reversed(PRIORITIES)]
    return requests.annotate(
        urgency_rank=_first_of(priorities) * (len(tiers) + 1) + _first_of(list(tiers)),
        urgency_time=Coalesce(Case(When(expires, "expires_at")), "escalate_at", "created_at"),
    ).order_by("urgency_rank", "urgency_time", "pk")


def _first_of(conditions: list[Q]) -> Case:
    """The position of the first condition that holds."""
    cases = (When(each, Value(position)) for position, each in enumerate(conditions))
    return Case(*cases, default=Value(len(conditions)))


def following(requests: Requests, order: str, last: int) -> Requests:
    """In this order, those that come after the request whose primary key is `last`."""
    requests = ordered(requests, order)
    if order == "oldest":
        return requests.filter(pk__gt=last)
    row = ordered(ApprovalRequest.objects.filter(pk=last), order)
    for rank, time in row.values_list("urgency_rank", "urgency_time"):  # type: ignore[misc]
        later = Q(urgency_time__gt=time) | Q(urgency_time=time, pk__gt=last)
        return requests.filter(Q(urgency_rank__gt=rank) | (Q(urgency_rank=rank) & later))
    raise Invalid("The cursor's request no longer exists. Start again from the first page.")


def searched(requests: Requests, text: str) -> Requests:
    """Those that hold every word. What is searched is stored masked, so no secret is found."""
    words = dict.fromkeys(normalize("NFC", codec.column_text(text)[:LONGEST_SEARCH]).split())
    if not words:
        return requests
    if keyring.is_on():
        patterns = [re.compile(_in_any_case(word)) for word in words]

        def has_every_word(*values: Any) -> bool:
            text = " ".join(codec.as_text(value) for value in values if value is not None)
            return all(pattern.search(text) for pattern in patterns)

        return matching(requests, _SEARCHED, has_every_word)
    columns = [part for name in _SEARCHED for part in (F(name), Value(" "))]
    requests = requests.alias(searched_text=Concat(*columns, output_field=TextField()))
    return requests.filter(*(Q(searched_text__regex=_in_any_case(word)) for word in words))


def _in_any_case(word: str) -> str:
    """A pattern that spells out each letter's cases.

    SQLite knows those of ASCII only, and so does a PostgreSQL database in the C locale. A thread
    keeps a folded copy of its text for that reason (`threads.words`), but a request has none.
    """
    pattern = ""
    for letter in re.findall("ss|.", word.lower().replace("i\u0307", "i").casefold()):
        forms = {letter, letter.upper(), letter.title(), *_OTHER_FORMS.get(letter, ())}
        forms |= {normalize("NFD", form) for form in forms}  # as macOS writes a file's name
        forms.add(codec.encode(letter)[1:-1])  # as JSON writes it in the arguments
        pattern += f"(?:{'|'.join(sorted(map(re.escape, forms)))})"
    return pattern
