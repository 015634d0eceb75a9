"""Changes stored rows, which shows whether they were there when the migrations ran."""

from django.db import migrations


def rename(apps, schema_editor):
    apps.get_model("accounts", "Team").objects.update(name="Upgraded")


class Migration(migrations.Migration):
    dependencies = [("accounts", "0001_initial")]
    operations = [migrations.RunPython(rename)]
