"""Which model answers a thread: Claude, or in the demo a script."""

import os
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from django.conf import settings

from reviewhub.core import bus
from reviewhub.runner.interruptions import watched
from reviewhub.runner.signals import model_failed
from reviewhub.runtime.models.hangup import HungUp
from reviewhub.runtime.models.interface import (
    Deferred,
    Model,
    ModelError,
    Prompt,
    RateLimited,
    Reply,
)
from reviewhub.runtime.models.pacing import Pacer
from reviewhub.threads.models import Thread

if TYPE_CHECKING:
    from reviewhub.runtime.definitions.loader import Offered

_lock = threading.Lock()
_claude: dict[tuple[str | None, str | None], Model] = {}
_pacers: dict[tuple[object, ...], Pacer] = {}  # by client, model and account


class Demo(NamedTuple):
    """The scripted model that stands in for Claude, and which agents it has a script for."""

    has_script: Callable[["Offered"], bool]
    model: Model


demo: Demo | None = None  # set by the demo app, which this layer may not import


def has_key() -> bool:
    return bool(os.environ.get("ANTHROPIC_API_KEY", "").strip())


def will_be_scripted(agent: "Offered") -> bool:
    """Whether a thread that started now would run on the demo's script."""
    return bool(demo and settings.REVIEWHUB_DEMO and not has_key() and demo.has_script(agent))


def claude() -> Model:
    """One client for the process, so that its threads share connections."""
    where = (os.environ.get("ANTHROPIC_API_KEY"), os.environ.get("ANTHROPIC_BASE_URL"))
    with _lock:
        if where not in _claude:
            from reviewhub.runtime.models.claude import Claude  # the SDK takes a second to import

            _claude[where] = Claude()
        return _claude[where]


def _scripted_model() -> Model:
    if demo is None:
        raise RuntimeError("The thread runs on the demo's script, but the demo is not installed.")
    return demo.model


class ThreadModels:
    """See `runtime.models.interface.Models`."""

    def __init__(self, thread: Thread) -> None:
        self.thread = thread
        self.default: str = settings.REVIEWHUB_MODEL

    def answer(self, prompt: Prompt, on_text: Callable[[str], None], /) -> Reply:
        try:
            model = _scripted_model() if self.thread.scripted else claude()
            with watched(self.thread):
                return _paced(model, prompt, on_text)
        except (Deferred, HungUp):
            raise
        except ModelError as error:
            model_failed.send_robust(None, error=error)
            raise

    def on_text(self, text: str, offset: int, node: str, call: str) -> None:
        bus.hint(self.thread.public_id, "text", text, offset, node, self.thread.tip, call)


def _paced(model: Model, prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
    """Send the request in its turn among those that share its rate limit, or defer it."""
    account = [str(getattr(prompt.client, name, "")) for name in ("base_url", "api_key")]
    pacer = _pacers.setdefault((model, prompt.model, *account), Pacer())
    while True:
        has_slot, seconds = pacer.slot(time.monotonic())
        if not has_slot:
            raise Deferred("It waits its turn, as the model's rate limit has been met.", seconds)
        if seconds:
            time.sleep(seconds)
        if pacer.sending(sent_at := time.monotonic()):
            break
    try:
        return model(prompt, on_text)
    except RateLimited as limit:
        limit.retry_after = pacer.refused(sent_at, time.monotonic(), limit.retry_after)
        raise
