"""Count the verdicts in the stored rollups again, since 0.1.0 missed some and doubled others.

The other figures are kept, because tokens and erased details cannot be read from the trail again.
"""

from collections import defaultdict
from typing import Any

from django.db import migrations

from reviewhub.audit import verdicts
from reviewhub.audit.query import ACTOR_KINDS
from reviewhub.insights.tally import COUNTED, SEPARATOR, Counts
from reviewhub.runtime.basics.audit_actions import VERDICTS


def recount(apps: Any, schema_editor: Any) -> None:
    last = apps.get_model("insights", "Position").objects.values_list("seq", flat=True).first()
    if not last:
        return
    events = apps.get_model("audit", "AuditEvent").objects.exclude(team="").exclude(agent="")
    events = verdicts.among(events.filter(seq__lte=last, action__in=COUNTED), as_of=last)
    periods: defaultdict[Any, Counts] = defaultdict(Counts)
    columns = ("team", "at", "actor_kind", "action", "agent", "tool")
    for event in events.values_list(*columns, named=True).iterator():
        hour = event.at.replace(minute=0, second=0, microsecond=0)
        periods[event.team, 1, hour].add_verdict(event)
        periods[event.team, 24, hour.replace(hour=0)].add_verdict(event)

    rollups = apps.get_model("insights", "Rollup").objects
    for team, hours, start in {*periods, *rollups.values_list("team", "hours", "start")}:
        row = rollups.get_or_create(team=team, hours=hours, start=start)[0]
        counts = periods[team, hours, start]
        counts.series.update({key: n for key, n in row.series.items() if key not in ACTOR_KINDS})
        # A verdict's key is an agent, a tool and an outcome. A reviewer's has only two parts.
        for key, count in row.breakdown.items():
            if key.count(SEPARATOR) == 1 or key.rpartition(SEPARATOR)[2] not in VERDICTS:
                counts.breakdown[key] = count
        row.series, row.breakdown = counts.series, counts.breakdown
        row.save()


class Migration(migrations.Migration):
    dependencies = [("insights", "0001_initial"), ("audit", "0001_initial")]
    operations = [migrations.RunPython(recount)]
