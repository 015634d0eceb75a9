"""Single sign-on identities, and what the provider's word about one changes here."""

import logging
import re
from itertools import count

from allauth.socialaccount.models import SocialAccount

from reviewhub.accounts.action_helpers import (
    By,
    locked,
    record_about,
    require_superuser,
    save_checked,
)
from reviewhub.accounts.actions.people import update_profile
from reviewhub.accounts.actions.sign_in import NO_SUBJECT, SIGN_IN_PAGE
from reviewhub.accounts.actions.teams import give_role, remove_member
from reviewhub.accounts.claims import Claims
from reviewhub.accounts.models import Group, Team, User
from reviewhub.audit.trail import action
from reviewhub.refusals import Conflict
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.audit_actions import Action

log = logging.getLogger(__name__)

PROVIDER = Actor("system", "single-sign-on", "the identity provider")


@action()
def admit_identity(identity: SocialAccount, name: str, email: str, **full_name: str) -> User:
    """A new account, in no team, for someone whom the identity provider vouches for.

    It is never joined to an existing account by name or email: those are only claims.
    """
    stem = re.sub(r"[^\w.@+-]", "", name)[:100] or "person"
    names = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
    free = next(
        n
        for n in names
        if not User.objects.filter(username__iexact=n).exists()
        and not Group.objects.filter(name=n.lower()).exists()
    )
    user = User(username=free, email=email, **full_name)
    user.set_unusable_password()
    save_checked(user)
    record_about(user, SIGN_IN_PAGE, Action.USER_CREATED, program=False, superuser=False)
    link_identity(user, identity)
    return user


@action()
def link_identity(user: User, identity: SocialAccount) -> None:
    if identity.pk:
        if identity.user != user:
            raise Conflict(
                "That identity already has an account here. A superuser can unlink it in the admin."
            )
        return
    identity.user = user
    identity.save()
    record_about(user, user, Action.USER_IDENTITY_LINKED, NO_SUBJECT, identity=identity.uid)


@action()
def unlink_identity(by: By, identity: SocialAccount) -> None:
    require_superuser(by)  # a team's admin could go on to give the account a password
    record_about(identity.user, by, Action.USER_IDENTITY_UNLINKED, identity=identity.uid)
    identity.delete()


@action()
def follow_provider(identity: SocialAccount, claims: Claims) -> None:
    """Take over what the provider says of the person, where it has changed since last time.

    Only changes are followed, so that a sign-in does not undo what someone has done here, such as
    an admin's removal of a member. The identity's `extra_data` holds what was last said.
    """
    user = locked(identity.user)
    identity.refresh_from_db()
    before = identity.extra_data
    said = {"email": claims.email, **claims.full_name}
    if user.has_usable_password() and not claims.email_is_verified:
        del said["email"]  # a link that resets the password would go there
    changed = {
        name: value
        for name, value in said.items()
        if value and value != before.get(name) and getattr(user, name) in ("", before.get(name))
    }
    update_profile(PROVIDER, user, **changed)
    identity.extra_data = before | {name: value for name, value in said.items() if value}
    if (roles := claims.roles()) is not None:
        identity.extra_data["roles"] = _follow_roles(user, roles, before.get("roles", {}))
    identity.save(update_fields=["extra_data"])


def _follow_roles(user: User, roles: dict[str, str], before: dict[str, str]) -> dict[str, str]:
    """Each maps a team's slug to a role. Returns `roles` without the teams that do not exist."""
    teams = list(Team.objects.filter(slug__in=roles))
    for slug in roles.keys() - {team.slug for team in teams}:
        log.warning("REVIEWHUB_OIDC_GROUPS names the team %s, which does not exist.", slug)
    lapsed = user.memberships.filter(from_provider=True).exclude(team__in=teams)
    for each in lapsed.order_by("team__slug"):  # the order in which teams are locked
        remove_member(PROVIDER, user, each.team)
    for team in teams:
        membership = user.memberships.filter(team=team).first()
        # Someone whom an admin has removed stays out until they have left all the team's groups.
        was_removed = team.slug in before and membership is None
        by_hand = membership is not None and not membership.from_provider
        if roles[team.slug] != before.get(team.slug) and not (by_hand or was_removed):
            give_role(PROVIDER, user, team, roles[team.slug], from_provider=True)
    return {team.slug: roles[team.slug] for team in teams}
