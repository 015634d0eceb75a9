"""A call as a reviewer has edited it: what changed, and what it would now do."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from reviewhub.accounts.models import User
from reviewhub.approvals.models import ApprovalRequest, EditPreview
from reviewhub.audit.models import AuditEvent
from reviewhub.dashboard.display import diffs
from reviewhub.dashboard.display.values import as_json
from reviewhub.dashboard.inbox.file_edits import MOST_COMPARED_LINES
from reviewhub.dashboard.inbox.layouts import Layout, lay_out
from reviewhub.refusals import Conflict, Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.gate.cards import RISKS
from reviewhub.runtime.gate.edited_calls import EditedCall

_LONGEST_ON_A_LINE = 80
# What a tool said of the call as it was proposed. None of it holds for other arguments.
_OF_THE_OLD_CALL = (
    "impact",
    "rollback",
    "diff",
    "files",
    "defaults",
    "preview_error",
    "earlier",
    "description",
)


@dataclass(frozen=True)
class Change:
    """A diff, or else two short values: in a diff, a number's "-" and "+" would read as signs."""

    name: str
    diff: str = ""
    before: str = ""
    after: str = ""


@dataclass
class Edit:
    request: ApprovalRequest
    arguments: dict[str, Any]  # masked
    found: EditedCall
    changed_secrets: Sequence[str] = ()

    @property
    def riskier(self) -> bool:
        levels = ("", *RISKS)
        return levels.index(self.found.risk) > levels.index(self.request.risk)

    @cached_property
    def changes(self) -> list[Change]:
        """Each argument that can be seen to differ."""
        old, new = self.request.arguments, self.arguments
        changed = [
            name
            for name in {**old, **new}
            if name not in old or name not in new or not codec.same(old[name], new[name])
        ]
        return [_change(old, new, name) for name in changed]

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


def as_previewed(preview: EditPreview, found: EditedCall) -> Edit:
    arguments = found.arguments or preview.request.mask_edit(preview.arguments)
    return Edit(preview.request, arguments, found, preview.changed_secrets)


def as_decided(request: ApprovalRequest) -> Edit:
    """With the preview that its author saw. An edit over REST has none until its call starts."""
    if seen := request.preview_of_edit():
        return as_previewed(seen, EditedCall(**seen.found))
    arguments = request.arguments_decided
    starts = AuditEvent.objects.filter(call=request.story, action=Action.CALL_STARTED)
    for start in starts.filter(team=request.team.slug).order_by("-seq")[:1]:
        if start.data.get("request") == str(request.public_id):
            return Edit(request, arguments, EditedCall(preview=start.data.get("preview", {})))
    return Edit(request, arguments, EditedCall())


def receipt(preview: EditPreview | None, arguments: dict[str, Any]) -> str:
    """Goes out with a preview and comes back with the allow, to show which one was seen."""
    return f"{codec.digest(arguments).hex()}-{preview.pk if preview else 0}"


def require_previewed(
    request: ApprovalRequest, user: User, arguments: dict[str, Any], sent_receipt: str
) -> None:
    """Only a person's newest preview is stored, and the runner checks their yes against it."""
    if sent_receipt.partition("-")[0] != codec.digest(arguments).hex():
        raise Invalid("Preview this edit before you allow it.")
    require_newest(request.edit_previews.filter(user=user).first(), sent_receipt)


def require_newest(newest: EditPreview | None, sent_receipt: str) -> None:
    if sent_receipt.partition("-")[2] != str(newest.pk if newest else 0):
        raise Conflict("You have previewed another edit of this call since. Preview it again.")


def _change(old: dict[str, Any], new: dict[str, Any], name: str) -> Change:
    # Text is compared as it reads. Anything else is JSON, so that 5 and "5" differ.
    as_text = all(isinstance(side.get(name), str) and side[name] for side in (old, new))
    before, after = (
        "" if name not in side else side[name] if as_text else as_json(side[name])
        for side in (old, new)
    )
    lines = max(before.count("\n"), after.count("\n"))
    if not as_text and not lines and len(before + after) < _LONGEST_ON_A_LINE:
        return Change(name, before=before or "left out", after=after or "left out")
    if lines < MOST_COMPARED_LINES:
        return Change(name, diffs.between(before, after))
    return Change(name, f"{diffs.between(before, '')}\n{diffs.between('', after)}")
