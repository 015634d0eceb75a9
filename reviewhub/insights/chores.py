from reviewhub.audit import trail
from reviewhub.core.chores import chore
from reviewhub.insights import rollups
from reviewhub.insights.models import Position


# Each round costs the same few heavy queries, and the page counts a batch more as it loads.
@chore(every=10, if_changed=[trail.NEWEST, Position.objects.values("seq")])
def count_new_events() -> None:
    rollups.catch_up()
