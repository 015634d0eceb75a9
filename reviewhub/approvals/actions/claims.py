"""Claiming a request, handing it over and commenting on it."""

from django.utils import timezone

from reviewhub.accounts import access
from reviewhub.accounts.models import Role, User
from reviewhub.approvals.access import why_not
from reviewhub.approvals.actions.requests import locked, require_pending
from reviewhub.approvals.models import ApprovalRequest, Claim, Comment, RequestStatus
from reviewhub.audit import trail
from reviewhub.refusals import Conflict, Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.audit_actions import Action

COMMENT_CHARACTERS = 4000


@trail.action()
def claim(user: User, request: ApprovalRequest) -> Claim:
    request, held = _open(user, request)
    if held and held.user_id != user.pk:
        raise Conflict(f"{held.user.username} has already claimed this request.")
    if held is None:
        held = Claim.objects.create(request=request, user=user)
        trail.record(user.actor, Action.REQUEST_CLAIMED, **request.about)
    return held


@trail.action()
def release(user: User, request: ApprovalRequest) -> None:
    request, held = _open(user, request)
    if held:
        _require_holder_or_lead(user, request, held)
        _release(user.actor, request, held)


@trail.action()
def hand_over(user: User, request: ApprovalRequest, to: User) -> Claim:
    """Make it somebody else's claim. They must be able to allow it."""
    request, held = _open(user, request)
    if held:
        _require_holder_or_lead(user, request, held)
        if held.user_id == to.pk:
            return held
    problem = why_not(request, to.pk, access.role_in(to, request.team), "allow_once")
    if not problem and request.decisions.filter(user=to).exists():
        problem = "They have already allowed it, and it needs someone else as well."
    if problem:
        raise Invalid(f"{to.username} cannot take this request. {problem}")
    detail = {"to": to.username, **({"from": held.user.username} if held else {})}
    trail.record(user.actor, Action.REQUEST_HANDED_OVER, **request.about, detail=detail)
    taken = {"user": to, "created_at": timezone.now()}
    return Claim.objects.update_or_create(request=request, defaults=taken)[0]


@trail.action()
def comment(user: User, request: ApprovalRequest, text: str) -> Comment:
    """A settled request takes comments too."""
    access.require(user, request.team, Role.REVIEWER)
    if not isinstance(text, str) or not text.strip():
        raise Invalid("A comment needs some text.")
    if len(text) > COMMENT_CHARACTERS:
        raise Invalid(
            f"A comment may have {COMMENT_CHARACTERS:,} characters, and this has {len(text):,}."
        )
    request = locked(request)
    text = codec.column_text(request.thread.mask(text) if request.thread else text).strip()
    trail.record(user.actor, Action.REQUEST_COMMENTED, **request.about, detail={"text": text})
    return Comment.objects.create(request=request, user=user, text=text)


@trail.action()
def release_claims_of(user: User, actor: Actor) -> None:
    claims = Claim.objects.filter(user=user, request__status=RequestStatus.PENDING)
    for held in claims.select_related("user", "request__team", "request__thread"):
        _release(actor, held.request, held)


def _open(user: User, request: ApprovalRequest) -> tuple[ApprovalRequest, Claim | None]:
    access.require(user, request.team, Role.REVIEWER)
    request = locked(request)
    require_pending(request)
    if request.for_starter:
        raise Invalid("This question is for whoever started its thread, so nobody can take it on.")
    return request, Claim.objects.select_related("user").filter(request=request).first()


def _require_holder_or_lead(user: User, request: ApprovalRequest, held: Claim) -> None:
    if held.user_id != user.pk and not access.holds(user, request.team, Role.LEAD):
        raise Conflict(
            f"{held.user.username} has claimed this request. Only they or a lead can pass it on."
        )


def _release(actor: Actor, request: ApprovalRequest, held: Claim) -> None:
    held.delete()
    trail.record(
        actor, Action.REQUEST_RELEASED, **request.about, detail={"from": held.user.username}
    )
