from reviewhub.core.chores import chore
from reviewhub.integrations.toolboxes import calls


@chore(every=10)
def withdraw_forgotten_calls() -> None:
    calls.give_up_forgotten()
