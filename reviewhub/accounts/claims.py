"""Reads what an identity provider says of a person. Providers differ in what they send."""

import logging
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from reviewhub.accounts.models import Role, User
from reviewhub.runtime.basics.codec import column_text

log = logging.getLogger(__name__)

# Of several groups that give a role in one team, the last here counts.
_RANKS = (Role.AUDITOR, Role.REVIEWER, Role.LEAD, Role.ADMIN)


@dataclass(frozen=True)
class Claims:
    """The ID token and the user info together: Entra ID puts names and groups only in the first."""

    values: dict[str, Any]

    @property
    def username(self) -> str:
        names = map(self._text, ("preferred_username", "upn", "email", "name"))
        return next(filter(None, names), "").partition("@")[0]

    @property
    def full_name(self) -> dict[str, str]:
        """By the name of the account's field."""
        claims = {"first_name": "given_name", "last_name": "family_name"}
        return {field: self._text(claim)[:150] for field, claim in claims.items()}

    @property
    def email_is_verified(self) -> bool:
        return self._verified in (True, "true")

    @property
    def email(self) -> str:
        """Empty if the provider calls it unverified. Entra ID does not say either way.

        It is only where mail goes. No account is ever found by it.
        """
        if self._verified is None:
            names = ["email", "upn", "preferred_username"]
        else:
            names = ["email"] if self.email_is_verified else []
        # As an account stores it. Otherwise the difference would look like a change made here.
        return User.objects.normalize_email(next(filter(_is_mailbox, map(self._text, names)), ""))

    def roles(self) -> dict[str, str] | None:
        """The role that the person's groups give, by team. None if the hub maps no groups."""
        if not settings.REVIEWHUB_OIDC_GROUPS:
            return None
        claim = settings.REVIEWHUB_OIDC_GROUPS_CLAIM
        if claim not in self.values:
            log.warning("The identity provider sent no %r claim for %s.", claim, self.username)
        given = self.values.get(claim)
        groups = given if isinstance(given, list) else [given]
        ranked = sorted(settings.REVIEWHUB_OIDC_GROUPS, key=lambda each: _RANKS.index(each[2]))
        return {team: role for group, team, role in ranked if group in groups}

    @property
    def _verified(self) -> Any:
        # xms_edov is Entra ID's optional claim that the address's domain is verified.
        return self.values.get("email_verified", self.values.get("xms_edov"))

    def _text(self, name: str) -> str:
        value = self.values.get(name)
        return column_text(value).strip() if isinstance(value, str) else ""


def _is_mailbox(text: str) -> bool:
    try:
        validate_email(text)
    except ValidationError:
        return False
    return len(text) <= 254 and "#EXT#" not in text  # that is a guest's name in Entra ID
