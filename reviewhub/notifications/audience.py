"""Who is told of a request on an occasion. Every channel asks here."""

from collections.abc import Collection
from functools import cached_property

from reviewhub.accounts import access
from reviewhub.accounts.models import Role, User
from reviewhub.approvals import routing
from reviewhub.approvals.access import why_not
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.notifications.filters import ANYONES, MINE
from reviewhub.notifications.models import Channel, Choice, Occasion, Preference


class Audience:
    """`handed_to` names who took a hand-over. Left out, it is whoever holds the claim now."""

    def __init__(self, request: ApprovalRequest, occasion: str, handed_to: str = "") -> None:
        self.request, self.occasion, self._handed_to = request, occasion, handed_to

    @cached_property
    def people(self) -> list[User]:
        """Everyone who may be told, before their own occasions and filters are applied."""
        return list(dict.fromkeys([*self._told_by_default, *self._left_out_by_assignment]))

    def tells(self, user: User, choice: Choice) -> bool:
        """Whether this person is told on a channel that has these occasions and filters."""
        if not choice.covers(self.occasion, self.request):
            return False
        if choice.filters.assignment == ANYONES:
            return user in self.people
        if choice.filters.assignment == MINE and user not in self._owners:
            return False
        return user in self._told_by_default

    def told_by(self, channel: str) -> list[User]:
        """Those who want this on one of the channels that a `Preference` is for."""
        usual = Preference.usual(channel)
        return [
            user
            for user in self.people
            if self.tells(user, self._preferences.get((user.pk, channel), usual))
        ]

    @cached_property
    def holder(self) -> list[User]:
        """Whoever has claimed the request or was handed it: one person, or nobody."""
        if self._handed_to:
            return list(User.objects.filter(username=self._handed_to))
        return [self.request.claim.user] if hasattr(self.request, "claim") else []

    @cached_property
    def _told_by_default(self) -> list[User]:
        match self.occasion:
            case Occasion.HANDED_OVER:
                return self.holder
            case Occasion.ESCALATED:
                leads = list(access.members_of(self.request.team, Role.LEAD))
                if present := _present(leads):
                    return present
                others = routing.told_about(self.request)
                return _present(others) or leads or others
            case Occasion.REMINDED:
                return [*routing.told_about(self.request), *_present(self.holder)]
        return routing.told_about(self.request)

    @cached_property
    def _owners(self) -> list[User]:
        """Those for whom the request passes the filter "Assigned to me only"."""
        return [*routing.assignees(self.request), *self.holder]

    @cached_property
    def _left_out_by_assignment(self) -> list[User]:
        """Those who would be told if the request were not assigned to other people."""
        request = self.request
        if not request.assigned or self.occasion not in (Occasion.RAISED, Occasion.REMINDED):
            return []
        members = request.team.memberships.filter(user__is_active=True).select_related("user")
        return [
            member.user
            for member in members.exclude(user__in=request.decisions.values("user"))
            if not member.user.is_away
            and not why_not(request, member.user_id, Role(member.role), "allow_once")
        ]

    @cached_property
    def _preferences(self) -> dict[tuple[int, str], Preference]:
        chosen = Preference.objects.filter(user__in=self.people)
        return {(each.user_id, each.channel): each for each in chosen}


def told_in_open_tab(
    request: ApprovalRequest, occasion: str, user_ids: Collection[int]
) -> set[int]:
    """Which of these people want a notification from an open tab. `occasion` is an event's action.

    The number of queries does not grow with the number of people.
    """
    if not (user_ids and request.pending):
        return set()
    audience = Audience(request, occasion)
    told = audience.told_by(Channel.TAB)
    if occasion == Occasion.REMINDED and (holder := _present(audience.holder)):
        told = [user for user in told if user in holder]  # the others can see who is on it
    return {user.pk for user in told}.intersection(user_ids)


def _present(people: list[User]) -> list[User]:
    return [user for user in people if not user.is_away]
