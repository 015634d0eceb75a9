"""Version 0.1 told a delivery's channel from its endpoint. One with no endpoint is an email."""

from typing import Any

from django.db import migrations


def address(apps: Any, schema_editor: Any) -> None:
    deliveries = apps.get_model("notifications", "Delivery").objects
    for pk, kind in apps.get_model("notifications", "Endpoint").objects.values_list("pk", "kind"):
        deliveries.filter(endpoint=pk).update(channel=kind, destination=f"endpoint:{pk}")


class Migration(migrations.Migration):
    dependencies = [("notifications", "0002_channels_filters_and_streams")]

    operations = [migrations.RunPython(address, migrations.RunPython.noop)]
