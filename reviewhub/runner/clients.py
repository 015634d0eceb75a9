"""Which model answers a thread: Claude, or in the demo a script."""

import os
import threading
from collections.abc import Callable

from django.conf import settings
from django.utils.module_loading import import_string

from reviewhub.core import bus
from reviewhub.runner.signals import model_failed
from reviewhub.runtime.models.interface import Model, ModelError, Prompt, Reply
from reviewhub.threads.models import Thread

_lock = threading.Lock()
_claude: dict[tuple[str | None, str | None], Model] = {}


def has_key() -> bool:
    return bool(os.environ.get("ANTHROPIC_API_KEY", "").strip())


def will_be_scripted(agent: str) -> bool:
    """Whether a thread that started now would run on the demo's script."""
    return settings.REVIEWHUB_DEMO and not has_key() and _script(agent) is not None


def _script(agent: str) -> Model | None:
    # By name: the demo builds on the runner, so the runner cannot import it.
    script: Model | None = import_string("reviewhub.demo.scripts.script_for")(agent)
    return script


def claude() -> Model:
    """One client for the process, so that its threads share connections."""
    where = (os.environ.get("ANTHROPIC_API_KEY"), os.environ.get("ANTHROPIC_BASE_URL"))
    with _lock:
        if where not in _claude:
            from reviewhub.runtime.models.claude import Claude  # the SDK takes a second to import

            _claude[where] = Claude()
        return _claude[where]


class ThreadModels:
    """See `runtime.store.Models`."""

    def __init__(self, thread: Thread) -> None:
        self.thread = thread
        self.default: str = settings.REVIEWHUB_MODEL

    def client(self, agent: str) -> Model:
        return self._answer

    def _answer(self, prompt: Prompt, on_text: Callable[[str], None], /) -> Reply:
        try:
            model = _script(prompt.agent) if self.thread.scripted else claude()
            if model is None:
                raise ModelError(
                    f"The demo has no script for {prompt.agent}. Set ANTHROPIC_API_KEY."
                )
            return model(prompt, on_text)
        except ModelError as error:
            model_failed.send_robust(None, error=error)
            raise

    def on_text(self, text: str, offset: int) -> None:
        bus.hint(self.thread.public_id, "text", text, offset)
