"""An outside tool has no preview of its own, so the web process can say what an edit would do."""

from dataclasses import asdict

from reviewhub.approvals.models import EditPreview
from reviewhub.integrations.outside import gate_inputs
from reviewhub.integrations.outside.models import OutsideCall
from reviewhub.runtime.basics.obvious_secrets import mask
from reviewhub.runtime.gate.edited_calls import EditedCall, try_edit


def fill_in(preview: EditPreview) -> None:
    found = EditedCall()
    for call in OutsideCall.objects.filter(public_id=preview.request.story):
        call.arguments = preview.arguments
        found = try_edit(gate_inputs.proposal(call), gate_inputs.policy(call), mask)
    preview.found = asdict(found)
    # Not `save`: another tab may have replaced the row by now.
    EditPreview.objects.filter(pk=preview.pk).update(found=preview.found)
