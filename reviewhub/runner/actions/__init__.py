from reviewhub.runner.actions.ending import cancel_thread, pause_thread, retry_thread
from reviewhub.runner.actions.rewinding import edit_state, fork_thread
from reviewhub.runner.actions.signalling import send_signal
from reviewhub.runner.actions.starting import continue_thread, start_thread

__all__ = [
    "cancel_thread",
    "continue_thread",
    "edit_state",
    "fork_thread",
    "pause_thread",
    "retry_thread",
    "send_signal",
    "start_thread",
]
