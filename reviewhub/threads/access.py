"""Which threads an account may see: its teams', or as a program its own."""

from reviewhub.accounts import access
from reviewhub.accounts.models import User
from reviewhub.refusals import Forbidden, NotFound
from reviewhub.runtime.basics import codec
from reviewhub.threads.models import Thread, ThreadQuerySet


def threads_for(user: User) -> ThreadQuerySet:
    threads = Thread.objects.filter(team__in=access.teams_worked_in(user))
    return threads.filter(starter=user) if user.is_program else threads


def thread_for(user: User, public_id: str) -> Thread:
    """Another team's thread is not found, rather than forbidden: its id is nobody's business."""
    public_id = codec.column_text(public_id)
    found = threads_for(user).select_related("team", "starter").filter(public_id=public_id).first()
    if found is None:
        raise NotFound(f"There is no thread {public_id[:200]!r}.")
    return found


def require_member(user: User, thread: Thread) -> None:
    if not access.works_in(user, thread.team):
        raise Forbidden(f"This needs a role other than auditor in the team {thread.team.slug}.")
    if user.is_program and thread.starter_id != user.pk:
        raise Forbidden("A program acts only on the threads that it started.")
