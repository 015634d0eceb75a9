"""The accounts that reach some teams. Nothing is said of their places in other teams."""

from collections.abc import Sequence
from dataclasses import dataclass

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.db.models import Exists, OuterRef, Prefetch, Q

from reviewhub.accounts import second_factor
from reviewhub.accounts.models import Invitation, Membership, Role, Team, Token, User
from reviewhub.accounts.views import oidc


@dataclass(frozen=True)
class Place:
    team: str
    role: str
    given_by: str  # "hand", "single sign-on" or "superuser"


@dataclass
class Entry:
    user: User
    sign_in: list[str]
    has_second_factor: bool
    tokens: list[Token]  # the live ones
    places: list[Place]


def entries_for(teams: Sequence[Team]) -> list[Entry]:
    """By name. Superusers are among them, because each is an admin of every team."""
    memberships = Membership.objects.filter(team__in=teams).select_related("team").order_by("team")
    issuer = oidc.issuer() if oidc.provider_name() else None
    accounts = (
        User.objects.filter(Q(pk__in=memberships.values("user")) | Q(is_superuser=True))
        .select_related("owner")
        .prefetch_related(
            Prefetch("memberships", memberships), Prefetch("tokens", Token.objects.live())
        )
        .annotate(
            has_app=Exists(second_factor.apps().filter(user=OuterRef("pk"))),
            is_linked=Exists(SocialAccount.objects.filter(user=OuterRef("pk"), provider=issuer)),
        )
    )
    return [
        Entry(
            user,
            _ways_in(user, user.is_linked),
            user.has_app,
            list(user.tokens.all()),
            _places(user, teams),
        )
        for user in accounts
    ]


def invitations_to(teams: Sequence[Team]) -> list[Invitation]:
    invitations = Invitation.objects.filter(team__in=teams)
    return list(invitations.select_related("user", "team", "invited_by"))


def _ways_in(user: User, is_linked: bool) -> list[str]:
    by_password = user.has_usable_password() and not settings.REVIEWHUB_SSO_ONLY
    ways = {"password": by_password, "single sign-on": is_linked}
    return [way for way, works in ways.items() if works and user.is_active and not user.is_program]


def _places(user: User, teams: Sequence[Team]) -> list[Place]:
    if user.is_superuser and not user.is_program:
        return [Place(team.slug, Role.ADMIN.value, "superuser") for team in teams]
    return [
        Place(each.team.slug, each.role, "single sign-on" if each.from_provider else "hand")
        for each in user.memberships.all()
    ]
