from datetime import UTC, date, datetime, timedelta
from typing import Any, ClassVar
from zoneinfo import ZoneInfo

from django.conf import settings
from django.contrib.auth.models import AbstractUser, UserManager
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.functions import Lower
from django.utils.crypto import salted_hmac
from django.utils.timezone import localdate, now

from reviewhub.accounts.zones import validate_zone
from reviewhub.runtime.basics.actors import Actor


class Role(models.TextChoices):
    """From program to admin, each role may do what those before it may.

    An auditor stands apart: they read the trail as a lead does, and take no part in the work.
    """

    PROGRAM = "program"
    REVIEWER = "reviewer"
    LEAD = "lead"
    ADMIN = "admin"
    AUDITOR = "auditor"

    @property
    def held_by(self) -> tuple["Role", ...]:
        """The roles that have this one's rights."""
        if self == Role.AUDITOR:
            return (Role.AUDITOR, Role.LEAD, Role.ADMIN)
        return WORKING_ROLES[WORKING_ROLES.index(self) :]


# The roles that take part in a team's work, which is all but the auditor's, from the lowest up.
WORKING_ROLES = (Role.PROGRAM, Role.REVIEWER, Role.LEAD, Role.ADMIN)


class Users(UserManager["User"]):
    """Django's own manager sets `is_staff`, which here follows from a person's roles."""

    use_in_migrations = False

    def create_user(
        self, username: str, email: str | None = None, password: str | None = None, **fields: Any
    ) -> "User":
        user = self.model(username=username, email=self.normalize_email(email), **fields)
        user.set_password(password)
        user.save(using=self._db)
        return user

    def create_superuser(
        self, username: str, email: str | None = None, password: str | None = None, **fields: Any
    ) -> "User":
        return self.create_user(username, email, password, **{**fields, "is_superuser": True})


class User(AbstractUser):
    """A person, or a program that holds tokens and never signs in."""

    is_program = models.BooleanField("program", default=False)
    timezone = models.CharField(
        "time zone",
        max_length=64,
        blank=True,
        validators=[validate_zone],
        help_text="Such as Europe/Paris. Left empty, times follow the browser's zone.",
    )
    away_until = models.DateField(
        null=True,
        blank=True,
        help_text="The last day away. Until it ends, requests go to other people.",
    )
    owner = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="programs",
        help_text="The person who counts as the starter of this program's work.",
    )
    # Raising it signs the person out of every browser.
    session_version = models.PositiveIntegerField(default=0, db_default=0, editable=False)

    # Roles are the only source of rights, so Django's other sources are taken away.
    groups = None  # type: ignore[assignment]
    user_permissions = None  # type: ignore[assignment]

    objects: ClassVar[Users] = Users()

    class Meta:
        ordering = ("username",)
        constraints = (
            models.UniqueConstraint(
                Lower("username"),
                name="username_in_any_case",
                violation_error_message="That name is taken.",
            ),
        )

    def clean(self) -> None:
        super().clean()
        # A rule's `assign` takes both kinds of name.
        if self._state.adding and Group.objects.filter(name=self.username.lower()).exists():
            raise ValidationError({"username": "That is the name of a group."})

    def get_session_auth_hash(self) -> str:
        """Django and Channels drop any session that was opened under another value of this.

        It covers the hub's terms of sign-in too, so that tightening them ends the sessions that
        were opened without. While all is at its default, sessions from earlier versions hold.
        """
        of_password = super().get_session_auth_hash()
        terms = (
            self.session_version,
            settings.REVIEWHUB_SSO_ONLY,
            settings.REVIEWHUB_SESSION_HOURS,
            settings.REVIEWHUB_TWO_FACTOR != "optional" and settings.REVIEWHUB_TWO_FACTOR,
        )
        if not any(terms):
            return of_password
        return salted_hmac("sign-in", f"{of_password}{terms}", algorithm="sha256").hexdigest()

    @property
    def is_staff(self) -> bool:  # type: ignore[override]
        """Whether the admin site opens: it does for whoever is an admin of some team."""
        if self.pk is None or self.is_program or not self.is_active:
            return False
        return self.is_superuser or self.memberships.filter(role=Role.ADMIN).exists()

    @property
    def today(self) -> date:
        return localdate(timezone=ZoneInfo(self.timezone) if self.timezone else UTC)

    @property
    def is_away(self) -> bool:
        return self.away_until is not None and self.today <= self.away_until

    @property
    def actor(self) -> Actor:
        return Actor("program" if self.is_program else "person", str(self.pk), self.username)

    @property
    def subject(self) -> str:
        """How the audit trail names this account."""
        return f"user:{self.pk}"


class Team(models.Model):
    slug = models.SlugField(
        unique=True, help_text="Names the team in the audit trail and the API. It never changes."
    )
    name = models.CharField(max_length=100)
    allow_self_approval = models.BooleanField(
        default=True, help_text="Whether a person may allow the calls of a thread they started."
    )
    grant_hours = models.PositiveIntegerField(
        default=24,
        validators=[MinValueValidator(1), MaxValueValidator(24 * 366)],
        help_text="How long Allow for session lasts.",
    )

    class Meta:
        ordering = ("slug",)

    def __str__(self) -> str:
        return self.name or self.slug


class MembershipQuerySet(models.QuerySet["Membership"]):
    def working(self) -> "MembershipQuerySet":
        """Without the auditors, who take no part in a team's work."""
        return self.exclude(role=Role.AUDITOR)


class Membership(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    team = models.ForeignKey(Team, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role.choices, default=Role.REVIEWER)
    from_provider = models.BooleanField(
        "from single sign-on",
        default=False,
        db_default=False,
        editable=False,
        help_text="It was given for a group at the identity provider, and ends with that.",
    )

    objects = MembershipQuerySet.as_manager()

    class Meta:
        constraints = (models.UniqueConstraint(fields=("user", "team"), name="one_role_a_team"),)

    def __str__(self) -> str:
        return f"{self.user}, {self.role} in {self.team}"


class Invitation(models.Model):
    """A role that a team's admin offers to an existing account. It gives nothing until accepted."""

    user = models.ForeignKey(User, models.CASCADE, db_index=False, related_name="invitations")
    team = models.ForeignKey(Team, models.CASCADE, related_name="invitations")
    role = models.CharField(max_length=10, choices=Role.choices, default=Role.REVIEWER)
    invited_by = models.ForeignKey(User, models.CASCADE, editable=False, related_name="+")
    created_at = models.DateTimeField("sent", default=now, editable=False)

    class Meta:
        ordering = ("team__slug", "user__username")
        constraints = (
            models.UniqueConstraint(fields=("user", "team"), name="one_invitation_a_team"),
        )

    def __str__(self) -> str:
        return f"{self.user}, invited to be {self.role} in {self.team}"


class Group(models.Model):
    """Some of a team's people, under a name that a rule can assign requests to."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="groups")
    name = models.SlugField(
        db_index=False, help_text="What rules call it, such as on-call. It never changes."
    )
    program = models.ForeignKey(
        Membership, models.SET_NULL, null=True, blank=True, editable=False, related_name="+"
    )

    class Meta:
        ordering = ("team", "name")
        constraints = (models.UniqueConstraint(fields=("team", "name"), name="group_in_a_team"),)

    def __str__(self) -> str:
        return self.name

    @property
    def members(self) -> models.QuerySet[User]:
        return User.objects.filter(memberships__places__group=self)

    @property
    def program_name(self) -> str:
        """The program that may set its members, such as an on-call tool."""
        return self.program.user.username if self.program else ""


class GroupMember(models.Model):
    """It points to a membership, so that whoever leaves a team leaves its groups."""

    group = models.ForeignKey(Group, models.CASCADE, db_index=False, related_name="places")
    membership = models.ForeignKey(Membership, models.CASCADE, related_name="places")

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=("group", "membership"), name="once_in_a_group"),
        )

    def __str__(self) -> str:
        return f"{self.membership.user} in {self.group}"


class TokenScope(models.TextChoices):
    FULL = "full", "Read and change"
    READ = "read", "Read only"


def longest_token_life() -> timedelta | None:
    days = settings.REVIEWHUB_TOKEN_MAX_DAYS
    return timedelta(days=days) if days else None


class TokenQuerySet(models.QuerySet["Token"]):
    def live(self) -> "TokenQuerySet":
        live = self.filter(revoked_at=None).exclude(expires_at__lte=now())
        longest = longest_token_life()
        return live.filter(created_at__gt=now() - longest) if longest else live


class Token(models.Model):
    """A bearer token. Only its digest is kept, so it is shown once, when it is made."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    scope = models.CharField(
        max_length=10,
        choices=TokenScope.choices,
        default=TokenScope.FULL,
        db_default=TokenScope.FULL.value,
    )
    prefix = models.CharField("starts with", max_length=12, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    # Which sending of which form made it, so that a reload makes no other. It is not a secret.
    submission = models.CharField(max_length=64, null=True, unique=True, editable=False)
    created_at = models.DateTimeField("created", default=now, editable=False)
    last_used_at = models.DateTimeField("last used", null=True, editable=False)
    expires_at = models.DateTimeField("expires", null=True, blank=True)
    revoked_at = models.DateTimeField("revoked", null=True, editable=False)

    objects = TokenQuerySet.as_manager()

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return f"{self.name} ({self.prefix}…)"

    @property
    def ends_at(self) -> datetime | None:
        """Its expiry, or sooner if the hub has since been given a shorter limit."""
        longest = longest_token_life()
        ends = (self.expires_at, self.created_at + longest if longest else None)
        return min(filter(None, ends), default=None)

    @property
    def is_live(self) -> bool:
        return self.revoked_at is None and (self.ends_at is None or self.ends_at > now())
