from reviewhub.audit import trail
from reviewhub.core.chores import chore
from reviewhub.insights import rollups
from reviewhub.insights.models import Position


@chore(every=2, if_changed=[trail.NEWEST, Position.objects.values("seq")])
def count_new_events() -> None:
    rollups.catch_up()
