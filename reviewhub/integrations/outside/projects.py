"""The folder that a session works in. Its first call fixes it, so that `cd` cannot move it."""

from reviewhub.integrations.outside.models import OutsideCall
from reviewhub.runtime.basics import codec


def of_session(call: OutsideCall) -> str:
    """The project of this session's earlier calls. Empty if none of them had a folder."""
    calls = OutsideCall.objects.filter(session=call.session)
    # Each call inherits it, so it outlasts the pruning of the first.
    newest = calls.order_by("-pk").values_list("project", flat=True).first()
    if newest is None:
        return ""  # this is its first call
    if newest:
        return newest
    first = calls.only("details").order_by("pk").first()  # version 0.1 stored no project
    return codec.column_text(first.cwd) if first else ""
