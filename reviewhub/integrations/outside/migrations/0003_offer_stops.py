from typing import Any

from django.db import migrations


def offer_stops(apps: Any, schema_editor: Any) -> None:
    calls = apps.get_model("outside", "OutsideCall").objects
    waiting = calls.filter(status="pending", protocol="claude-code").values("request")
    requests = apps.get_model("approvals", "ApprovalRequest").objects
    requests.filter(pk__in=waiting).update(stops_turn=True)


class Migration(migrations.Migration):
    dependencies = [("outside", "0002_project_and_notes")]
    operations = [migrations.RunPython(offer_stops, migrations.RunPython.noop)]
