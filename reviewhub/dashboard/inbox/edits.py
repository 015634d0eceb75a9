"""A call as a reviewer has edited it: what changed, and what it would now do."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from reviewhub.approvals.models import ApprovalRequest, EditPreview
from reviewhub.audit.models import AuditEvent
from reviewhub.dashboard.display import diffs
from reviewhub.dashboard.display.values import as_json
from reviewhub.dashboard.inbox.file_edits import MOST_COMPARED_LINES
from reviewhub.dashboard.inbox.headlines import arguments_decided, masked
from reviewhub.dashboard.inbox.layouts import Layout, lay_out
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.gate.cards import RISKS
from reviewhub.runtime.gate.edited_calls import EditedCall

# What a tool said of the call as it was proposed. None of it holds for other arguments.
_OF_THE_OLD_CALL = ("impact", "rollback", "diff", "preview_error", "earlier", "description")


@dataclass
class Edit:
    request: ApprovalRequest
    arguments: dict[str, Any]  # masked
    found: EditedCall

    @property
    def riskier(self) -> bool:
        levels = ("", *RISKS)
        return levels.index(self.found.risk) > levels.index(self.request.risk)

    @cached_property
    def changes(self) -> list[tuple[str, str]]:
        """Each argument that differs, with a diff of its value."""
        old, new = self.request.arguments, self.arguments
        changed = [
            name
            for name in {**old, **new}
            if name not in old or name not in new or not codec.same(old[name], new[name])
        ]
        return [(name, _diff(old, new, name)) for name in changed]

    @cached_property
    def item(self) -> ApprovalRequest:
        """The request as if the agent had proposed the edited call. It is never saved."""
        item = copy(self.request)
        item.arguments, item.effects, item.supersedes = self.arguments, self.found.effects, None
        item.note = item.agent_reason = ""
        kept = {k: v for k, v in item.details.items() if k not in _OF_THE_OLD_CALL}
        item.details = kept | self.found.preview
        return item

    @cached_property
    def layout(self) -> Layout:
        return lay_out(self.item)


def of(tried: EditPreview, found: EditedCall) -> Edit:
    return Edit(tried.request, masked(tried.request, tried.arguments), found)


def as_decided(request: ApprovalRequest) -> Edit:
    """With the preview that was seen. An edit over REST has none, unless its call has started."""
    arguments = arguments_decided(request)
    for tried in request.edit_previews.filter(found__isnull=False):
        if fingerprint(tried.arguments) == fingerprint(request.edited):
            return Edit(request, arguments, EditedCall(**tried.found))
    starts = AuditEvent.objects.filter(call=request.story, action=Action.CALL_STARTED)
    for start in starts.filter(team=request.team.slug).order_by("-seq")[:1]:
        if start.data.get("request") == str(request.public_id):
            return Edit(request, arguments, EditedCall(preview=start.data.get("preview", {})))
    return Edit(request, arguments, EditedCall())


def fingerprint(arguments: dict[str, Any]) -> str:
    return codec.digest(arguments).hex()


def _diff(old: dict[str, Any], new: dict[str, Any], name: str) -> str:
    # Text is compared as it reads. Anything else is JSON, so that 5 and "5" differ.
    as_text = all(isinstance(side.get(name), str) and side[name] for side in (old, new))
    before, after = (
        "" if name not in side else side[name] if as_text else as_json(side[name])
        for side in (old, new)
    )
    if max(before.count("\n"), after.count("\n")) < MOST_COMPARED_LINES:
        return diffs.between(before, after)
    return f"{diffs.between(before, '')}\n{diffs.between('', after)}"
