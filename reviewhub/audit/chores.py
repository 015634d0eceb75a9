from reviewhub.audit import anchoring, integrity, search, trail
from reviewhub.audit.calls import table
from reviewhub.audit.models import Integrity
from reviewhub.core.chores import chore


@chore(every=5, if_changed=[trail.NEWEST])
def sum_up_calls() -> None:
    table.catch_up(batches=None)


@chore(every=10, if_changed=[trail.NEWEST])
def index_events() -> None:
    search.INDEX.catch_up(blocks=None)


@chore(
    every=5, if_any=[Integrity.objects.filter(full_check=True)], if_changed=[trail.NEWEST], rest=20
)
def verify_the_trail() -> None:
    while integrity.step():
        pass
    anchoring.sign_if_due()
