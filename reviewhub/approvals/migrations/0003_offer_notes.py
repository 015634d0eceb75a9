from typing import Any

from django.db import migrations


def offer_notes(apps: Any, schema_editor: Any) -> None:
    """A waiting request takes a note if a model made its call, or a call around that."""
    pending = apps.get_model("approvals", "ApprovalRequest").objects.filter(status="pending")
    about_calls = pending.filter(kind__in=["approval", "unknown_outcome"])
    about_calls.filter(thread=None).update(takes_note=True)
    calls = apps.get_model("threads", "Call").objects
    for request in about_calls.exclude(call=None).select_related("call"):
        call = request.call
        outermost = calls.filter(
            thread=call.thread_id, checkpoint=call.checkpoint, path=call.path.partition("/")[0]
        )
        if any(each.notes.get("ref") for each in outermost):
            pending.filter(pk=request.pk).update(takes_note=True)


class Migration(migrations.Migration):
    dependencies = [("approvals", "0002_effects_routing_and_edit_previews")]
    operations = [migrations.RunPython(offer_notes, migrations.RunPython.noop)]
