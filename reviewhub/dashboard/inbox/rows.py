"""A request as one row of the inbox's list."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import QuerySet

from reviewhub.approvals import same_calls
from reviewhub.approvals.access import why_not_in_bulk
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.dashboard.inbox import choices
from reviewhub.dashboard.inbox.headlines import GIST_IN_DETAILS, gist, title_of
from reviewhub.dashboard.readers import Reader


@dataclass
class Row:
    request: ApprovalRequest
    reader: Reader
    earlier: ApprovalRequest | None  # a decision on the same call, to warn of

    @property
    def title(self) -> str:
        return title_of(self.request)

    @property
    def gist(self) -> str:
        return gist(self.request)

    @property
    def selectable(self) -> bool:
        return self.request.pending and not why_not_in_bulk(self.request)

    @property
    def taken(self) -> bool:
        """Whether somebody else has claimed it."""
        return hasattr(self.request, "claim") and self.request.claim.user_id != self.reader.id

    @property
    def for_whom(self) -> str:
        request = self.request
        if hasattr(request, "claim"):
            return f"Claimed by {request.claim.user.username if self.taken else 'you'}"
        own = self.reader.name.lower()
        names = ["you" if name.lower() == own else name for name in request.assigned]
        anyone = f"any {request.role_needed}" if request.role_needed else "anyone"
        return f"For {', '.join(names) or anyone}"

    @property
    def verdict(self) -> str:
        return choices.verdict(self.request)

    @property
    def session_name(self) -> str:
        thread = self.request.thread
        if thread and thread.shared_session:
            return f"Calls to {thread.agent}"
        return thread.mask(thread.title) or thread.public_id if thread else self.request.session


def load(requests: QuerySet[ApprovalRequest], reader: Reader) -> list[Row]:
    # The keys first, so that the database sorts narrow rows and joins only those that are shown.
    sources = dict(requests.values_list("pk", "source"))
    joined = ApprovalRequest.objects.select_related("thread", "claim__user")
    joined = joined.defer("schema", "scopes", "keys", "thread__definitions")
    # A preview can run to megabytes, and no row shows one.
    told_by_details = {key for key, source in sources.items() if source in GIST_IN_DETAILS}
    by_key = joined.defer("details").in_bulk(sources.keys() - told_by_details)
    by_key |= joined.in_bulk(told_by_details)
    found = [by_key[key] for key in sources if key in by_key]
    earlier = same_calls.to_warn_of(each for each in found if each.pending)
    return [Row(request, reader, earlier.get(request.pk)) for request in found]


def by_session(rows: Iterable[Row]) -> list[list[Row]]:
    """Each session stands where its first row did."""
    groups: dict[tuple[int, str], list[Row]] = {}
    for row in rows:
        groups.setdefault((row.request.team_id, row.request.session), []).append(row)
    return list(groups.values())
