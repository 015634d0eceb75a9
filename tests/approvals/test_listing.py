"""The inbox's views, orders and search, and who is told of a request."""

from datetime import timedelta

import pytest
from django.utils import timezone

from reviewhub.accounts.access import role_in
from reviewhub.accounts.models import Group, Team, User
from reviewhub.approvals import listing, routing
from reviewhub.approvals.access import why_not
from reviewhub.approvals.actions import claim, decide
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.threads.models import Thread
from tests.support.people import member

ALL = ApprovalRequest.objects.all()


@pytest.fixture
def ask(team, program):
    def ask(minutes_old=0, minutes_left=None, **fields):
        now = timezone.now()
        usual = {"team": team, "requester": program, "kind": "approval", "source": "gate"}
        return ApprovalRequest.objects.create(
            **{**usual, "agent": "ops", "tool": "push", "risk": "medium", **fields},
            offers=["allow_once", "deny"],
            created_at=now - timedelta(minutes=minutes_old),
            expires_at=minutes_left and now + timedelta(minutes=minutes_left),
        )

    return ask


def group(team, name, *people):
    made = Group.objects.create(team=team, name=name)
    for person in people:
        made.places.create(membership=person.memberships.get(team=team))
    return made


def thread_of(starter, team, name, **fields):
    return Thread.objects.create(public_id=name, team=team, starter=starter, **fields)


def test_mine_is_what_i_claimed_or_was_assigned(ask, team, other_team, reviewer, lead):
    group(team, "on-call", reviewer)
    direct, by_group = ask(assigned=["lead", "reviewer"]), ask(assigned=["on-call"])
    claimed, taken = ask(assigned=["lead"]), ask(assigned=["reviewer"])
    claim(reviewer, claimed), claim(lead, taken)
    unassigned, similar = ask(), ask(assigned=["reviewer2", "on-call-2"])
    elsewhere = ask(team=other_team, assigned=["on-call"])
    decide(reviewer, ask(assigned=["reviewer"]), "deny")
    assert set(listing.in_view(ALL, reviewer, "mine")) == {direct, by_group, claimed}
    unclaimed = {direct, by_group, unassigned, similar, elsewhere}
    assert set(listing.in_view(ALL, reviewer, "unclaimed")) == unclaimed


def test_allowable_agrees_with_deciding(ask, team, reviewer, lead, superuser, stranger, program):
    Team.objects.update(allow_self_approval=False)
    for role in ("", "lead", "admin"):
        ask(role_needed=role)
    mine = [reviewer.pk], [reviewer.pk, 9000], [9000, reviewer.pk], [9000, reviewer.pk, 9001]
    for number, authors in enumerate((*mine, [int(f"{reviewer.pk}000")], [lead.pk])):
        thread = thread_of(program, team, f"t{number}", authors=authors)
        ask(thread=thread), ask(thread=thread, kind="question")
    for user in (reviewer, lead, superuser, stranger, program):
        able = {r for r in ALL.all() if not why_not(r, user.pk, role_in(user, team), "allow_once")}
        assert set(listing.in_view(ALL, user, "allowable")) == able
    two = decide(reviewer, ask(approvals_needed=2), "allow_once")
    assert two not in listing.in_view(ALL, reviewer, "allowable")
    assert two in listing.in_view(ALL, lead, "allowable")


def test_urgency_and_paging_through_it(ask, team, program):
    ordinary = {
        "low priority": ask(900, 1, priority="low", deadline=60),
        "low risk": ask(800, risk="low"),
        "a week's time-out": ask(700, 7 * 24 * 60),
        "old": ask(600),
        "high risk": ask(500, risk="high"),
        "due tomorrow": ask(5, 24 * 60, deadline=86700),
        "Claude Code": ask(1, 4),
        "hotfix from 0.1": ask(0, 40, thread=thread_of(program, team, "t")),
        "hotfix": ask(0, 30, deadline=1800),
        "high": ask(priority="high"),
        "urgent": ask(priority="urgent"),
    }
    names = {request: name for name, request in ordinary.items()}
    found = list(listing.ordered(ALL, "urgency"))
    assert [names[each] for each in found] == [
        *("urgent", "high", "hotfix", "hotfix from 0.1", "Claude Code", "due tomorrow"),
        *("high risk", "a week's time-out", "old", "low risk", "low priority"),
    ]
    for position, request in enumerate(found):
        assert list(listing.following(ALL, "urgency", request.pk)) == found[position + 1 :]


@pytest.mark.parametrize(
    ("text", "is_found"),
    [
        *((text, True) for text in ("REFUND müller", "ÉTÉ", "οδος", "STRASSE", "Billing", "T-42")),
        *((text, True) for text in ("PROGRAM", "三个", "50%", 'c:\\x"y', "İzmir", " ", "(sure?)")),
        *((text, True) for text in ("mu\u0308ller", "RÉSUMÉ")),
        *((text, False) for text in ("refund nobody", "5_%", ".*", "\0", "\ud800", "[", "ete")),
    ],
)
def test_search_takes_every_word_in_any_case(ask, team, program, text, is_found):
    request = ask(
        tool="refund",
        agent="billing",
        arguments={"to": "MÜLLER, Hauptstraße", "why": '住三个晚上 50% C:\\x"y ΟΔΟΣ İZMİR'},
        question="(Sure?) re\u0301sume\u0301.pdf",
        thread=thread_of(program, team, "t-42", title="Soldes d'été"),
        status="denied",
    )
    assert list(listing.searched(ALL, text)) == [request] * is_found


def test_a_request_without_a_thread_is_found(ask):
    request = ask(tool="Bash")
    assert list(listing.searched(ALL, "bash")) == [request]


def test_assignees_are_those_who_are_here_and_could_allow_it(ask, team, reviewer, lead, stranger):
    today = timezone.now().date()
    away = member("away", team, "lead", away_until=today)
    back = member("back", team, "lead", away_until=today - timedelta(days=1))
    gone = member("gone", team, "lead", is_active=False)
    on_call = group(team, "on-call", reviewer, away, back, gone)
    request = ask(assigned=["on-call", "stranger", "nobody"], role_needed="lead")
    assert routing.assignees(request) == routing.told_about(request) == [back]
    on_call.places.filter(membership__user=back).delete()
    assert routing.assignees(request) == []
    assert routing.told_about(request) == [back, lead]


def test_someone_is_always_told(ask, reviewer, second_reviewer):
    both = [reviewer, second_reviewer]
    two = ask(assigned=["reviewer"], approvals_needed=2)
    assert (routing.assignees(two), routing.told_about(two)) == ([reviewer], both)
    assert routing.told_about(decide(reviewer, two, "allow_once")) == [second_reviewer]
    User.objects.update(away_until=timezone.now().date())
    assert routing.told_about(ask(assigned=["reviewer"])) == both
    assert routing.told_about(ask(role_needed="admin")) == both  # who can still deny it
