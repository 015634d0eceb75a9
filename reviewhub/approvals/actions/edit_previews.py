"""Seeing what an edited call would do, before deciding on it."""

from typing import Any

from reviewhub.accounts.access import role_in
from reviewhub.accounts.models import User
from reviewhub.approvals.access import why_not
from reviewhub.approvals.actions.decisions import edited_arguments
from reviewhub.approvals.actions.requests import locked, require_pending
from reviewhub.approvals.models import ApprovalRequest, EditPreview
from reviewhub.audit import trail
from reviewhub.refusals import Forbidden
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.gate.cards import Terms
from reviewhub.runtime.gate.decisions import check_decision
from reviewhub.threads.waking import wake


@trail.action()
def preview_edit(user: User, request: ApprovalRequest, arguments: Any) -> EditPreview | None:
    """Store the edit in place of this person's last one. None if it changes nothing.

    A thread's runner then fills the preview in. For an outside agent's call, the caller must.

    It is audited, because a preview can show a reviewer whatever the edited arguments point to.
    """
    request = locked(request)
    if problem := why_not(request, user.pk, role_in(user, request.team), "allow_once"):
        raise Forbidden(problem)
    require_pending(request)
    check_decision(request, Terms(), "allow_once", "", arguments, None)
    secrets = request.thread.secrets if request.thread else Secrets()
    edited = edited_arguments(request, None, arguments, secrets)
    request.edit_previews.filter(user=user).delete()
    if edited is None:
        return None
    shown = request.mask_edit(edited)
    detail = {"arguments": shown}
    trail.record(user.actor, Action.REQUEST_EDIT_PREVIEWED, **request.about, detail=detail)
    preview = EditPreview(request=request, user=user, arguments=edited)
    preview.changed_secrets = _changed_secrets(request, edited, shown)
    if request.thread_id and _needs_a_runner(request):
        wake(request.thread_id, decided=True)
    elif request.thread_id:
        preview.found = {}  # complete already: there is nothing to show but the arguments
    preview.save()
    return preview


def _needs_a_runner(request: ApprovalRequest) -> bool:
    """Waking a thread runs its node again, so that is done only if a tool has something to add.

    The hub's own tools always do: they check the arguments, and fill in the defaults.
    """
    own_tool = request.source == "gate" and request.thread and request.thread.engine == "native"
    return bool(own_tool or request.effects or request.details.keys() & {"impact", "preview_error"})


def _changed_secrets(
    request: ApprovalRequest, edited: dict[str, Any], shown: dict[str, Any]
) -> list[str]:
    """The arguments that have changed, and yet look the same once they are masked."""
    proposed = request.call.arguments if request.call else request.arguments
    return [
        name
        for name in proposed
        if not codec.same(proposed[name], edited.get(name))
        and codec.same(request.arguments.get(name), shown.get(name))
    ]
