"""What a signed webhook tells an application: a request settled, a question for it, an ending."""

from dataclasses import dataclass, replace

from django.db.models import Q

from reviewhub.accounts.models import Team
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.audit.models import AuditEvent
from reviewhub.notifications import wording
from reviewhub.notifications.audience import Audience
from reviewhub.notifications.models import AppEvent, Endpoint, Occasion
from reviewhub.runtime.basics.audit_actions import REQUEST_ENDINGS, THREAD_ENDINGS, Action
from reviewhub.threads.models import Thread

FROM_ACTION: dict[str, str] = {
    Action.REQUEST_RAISED: AppEvent.STARTER_ASKED,
    **dict.fromkeys(REQUEST_ENDINGS, AppEvent.SETTLED),
    **dict.fromkeys(THREAD_ENDINGS, AppEvent.ENDED),
}


@dataclass(frozen=True)
class News:
    notice: wording.Notice
    team: Team
    agent: str
    accounts: list[int]  # whose own endpoints may be told, beside those of the team
    request: ApprovalRequest | None = None

    def endpoints(self) -> list[Endpoint]:
        theirs = Q(team=self.team) | Q(user__in=self.accounts)
        found = Endpoint.objects.filter(theirs, is_active=True, created_at__lte=self.notice.at)
        return [each for each in found.select_related("user") if self._passes(each)]

    def _passes(self, endpoint: Endpoint) -> bool:
        if self.request and not self.request.for_starter:
            return endpoint.covers(self.notice.event, self.request)
        # Only what reviewers decide has a risk or an assignment to filter by.
        return self.notice.event in endpoint.occasions and endpoint.filters.passes_agent(self.agent)


def news_of(event: AuditEvent) -> News | None:
    """None if the event is no news for an application, or what it is about has been pruned."""
    return _of_thread(event) if event.action in THREAD_ENDINGS else _of_request(event)


def _of_request(event: AuditEvent) -> News | None:
    requests = ApprovalRequest.objects.select_related("team", "requester", "thread")
    request = requests.filter(public_id=event.subject.removeprefix("request:")).first()
    if request is None or not (request.for_starter or event.action in REQUEST_ENDINGS):
        return None
    notice = wording.about(request, event)
    to = "starter" if request.for_starter else "reviewers"
    data = {**notice.data, "to": to, "context": request.context}
    if event.action in REQUEST_ENDINGS:
        author = vars(request.author) if request.author else None
        data |= {"decision": request.decision or None, "reason": request.reason or None}
        data |= {"settled_by": author}
        notice = replace(notice, headline=f"{request.get_status_display()}: {notice.headline}")
    notice = replace(notice, event=FROM_ACTION[event.action], data=data)
    told = [] if request.for_starter else Audience(request, Occasion.RAISED).people
    accounts = [request.requester_id, *(user.pk for user in told)]
    return News(notice, request.team, request.agent, accounts, request)


def _of_thread(event: AuditEvent) -> News | None:
    threads = Thread.objects.select_related("team", "starter")
    thread = threads.filter(public_id=event.thread, created_at__lte=event.at).first()
    if thread is None:
        return None
    # From the event, because a follow-up may have started the thread again by now.
    status, error = event.action.removeprefix("thread."), event.data.get("reason")
    data = {
        "id": thread.public_id,
        "thread": thread.public_id,
        "team": thread.team.slug,
        "agent": thread.agent,
        "status": status,
        "error": thread.mask(error),
        "starter": thread.starter.username,
        "on_behalf_of": thread.on_behalf_of or None,
        "context": thread.mask(thread.context),
    }
    headline = f"A thread of {wording.one_line(thread.agent, 80)} has ended: {status}"
    url = wording.link("thread", thread.public_id)
    notice = wording.Notice(AppEvent.ENDED, event.at, headline, [], url, data)
    return News(notice, thread.team, thread.agent, [thread.starter_id])
