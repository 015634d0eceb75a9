"""Who may propose calls, and which calls are theirs."""

import uuid

from django.http import HttpRequest

from reviewhub.accounts import tokens
from reviewhub.accounts.models import Team, User
from reviewhub.integrations.outside.models import OutsideCall, digest
from reviewhub.integrations.outside.refusals import Unauthenticated
from reviewhub.refusals import Forbidden, NotFound


def account(request: HttpRequest) -> User:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    # Only this protocol has anything to read. The hook and the toolboxes are for making calls.
    reads = request.method == "GET" and request.path_info.startswith("/api/aap/")
    is_bearer = scheme.lower() == "bearer"
    if is_bearer and (user := tokens.authenticate(token.strip(), to_change=not reads)):
        return user
    raise Unauthenticated("The bearer token is missing, unknown, expired or revoked.")


def program(request: HttpRequest) -> User:
    user = account(request)
    team_of(user)
    return user


def team_of(user: User) -> Team:
    if not user.is_program:
        # The agent can read its own token, and a person's would let it decide for itself.
        raise Forbidden(
            "An agent needs a program's token, not a person's. "
            "Make one with `reviewhub token --agent NAME`."
        )
    if user.is_active and (team := Team.objects.filter(memberships__user=user).first()):
        return team
    raise Forbidden(f"The program {user} is deactivated or in no team.")


def call_by_key(user: User, protocol: str, key: str) -> OutsideCall | None:
    return OutsideCall.objects.filter(program=user, key=digest(protocol, key)).first()


def call_for(user: User, protocol: str, public_id: str) -> OutsideCall:
    try:
        return OutsideCall.objects.get(
            program=user, protocol=protocol, public_id=uuid.UUID(public_id)
        )
    except (ValueError, OutsideCall.DoesNotExist):
        raise NotFound("This program has no request with that id.") from None
