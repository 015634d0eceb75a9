from reviewhub.core.chores import chore
from reviewhub.insights import rollups


@chore(every=2)
def count_new_events() -> None:
    rollups.catch_up()
