from reviewhub.core.chores import chore
from reviewhub.threads.models import SEARCH_INDEX


@chore(every=30)
def index_threads() -> None:
    SEARCH_INDEX.catch_up(blocks=None)
