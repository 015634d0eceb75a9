"""Which requests the inbox lists, and in what order, as its address says."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import QuerySet
from django.http import QueryDict

from reviewhub.accounts.models import Team, User
from reviewhub.approvals import listing
from reviewhub.approvals.models import FOR_REVIEWERS, ApprovalRequest
from reviewhub.dashboard.inbox import queries
from reviewhub.dashboard.readers import Reader
from reviewhub.refusals import Invalid

VIEWS = {
    "mine": "Mine",
    "allowable": "I can allow",
    "unclaimed": "Unclaimed",
    "all": "All",
    "decided": "Decided",
}
ORDERS = {"urgency": "Most urgent first", "oldest": "Oldest first"}
_FILTERS = {name: name for name in ("agent", "tool", "risk", "session")} | {"team": "team__slug"}


@dataclass(frozen=True)
class Tab:
    view: str
    label: str
    count: str


@dataclass(frozen=True)
class Select:
    name: str
    any: str
    options: list[str]
    value: str


class Selection:
    def __init__(self, user: User, reader: Reader, asked: QueryDict) -> None:
        self.user, self.reader = user, reader
        self.view = _one_of(VIEWS, "view", asked.get("view") or "all")
        self.order = _one_of(ORDERS, "order", asked.get("order") or "urgency")
        self.search = asked.get("search", "").strip()
        self.grouped = asked.get("group") == "session"
        self.filters = {name: value for name in _FILTERS if (value := asked.get(name, ""))}
        if "\x00" in "".join(self.filters.values()):
            raise Invalid("A filter cannot hold a NUL character.")

    @property
    def narrowed(self) -> bool:
        return bool(self.search or self.filters)

    def requests(self) -> QuerySet[ApprovalRequest]:
        wanted = {_FILTERS[name]: value for name, value in self.filters.items()}
        found = listing.searched(self._in_view(self.view).filter(**wanted), self.search)
        if self.view == "decided":
            return found.order_by("-settled_at", "-pk")
        return listing.ordered(found, self.order)

    def _in_view(self, view: str) -> QuerySet[ApprovalRequest]:
        teams = self.reader.roles
        if view == "decided":
            settled = ApprovalRequest.objects.filter(team__in=teams, settled_at__isnull=False)
            return settled.filter(FOR_REVIEWERS)
        waiting = queries.pending().filter(team__in=teams)
        return waiting if view == "all" else listing.in_view(waiting, self.user, view)

    def tabs(self) -> list[Tab]:
        """The counts leave out the search and the filters, so that no waiting request is hidden."""
        return [
            Tab(view, label, "" if view == "decided" else queries.count_of(self._in_view(view)))
            for view, label in VIEWS.items()
        ]

    def selects(self) -> list[Select]:
        teams = self.reader.roles
        found = queries.filter_options(teams)
        offered: list[tuple[str, str, Iterable[str]]] = [
            ("agent", "All agents", sorted(found["agent"])),
            ("tool", "All tools", sorted(found["tool"])),
            ("risk", "Any risk", ["high", "medium", "low"]),
        ]
        if len(teams) > 1:
            slugs = Team.objects.filter(pk__in=teams).values_list("slug", flat=True)
            offered.append(("team", "All teams", slugs))
        selects = []
        for name, label, options in offered:
            value = self.filters.get(name, "")
            listed = [option for option in dict.fromkeys([*options, value]) if option]
            selects.append(Select(name, label, listed, value))
        return selects


def _one_of(known: dict[str, str], name: str, value: str) -> str:
    if value not in known:
        raise Invalid(f"In the address, {name} must be one of: {', '.join(known)}.")
    return value
