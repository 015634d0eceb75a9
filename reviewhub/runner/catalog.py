"""The agents that this hub offers. The folder is read again when a file in it changes."""

import logging
import threading
import time
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from reviewhub.refusals import Conflict, Invalid
from reviewhub.runner import engines
from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.definitions.loader import Catalog, Offered, load_folder
from reviewhub.threads.models import Thread

log = logging.getLogger(__name__)

_LOOK_EVERY = 1.0


class _Cache:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._catalog = Catalog()
        self._files: object = None
        self._looked: tuple[Path | None, float] = (None, 0.0)

    def get(self, *, fresh: bool) -> Catalog:
        folder = Path(settings.REVIEWHUB_AGENTS)
        with self._lock:
            where, when = self._looked
            if fresh or where != folder or time.monotonic() - when > _LOOK_EVERY:
                if (files := _listing(folder)) != self._files:
                    self._catalog, self._files = load_folder(folder, engines.recognize), files
                    for error in self._catalog.errors:
                        log.error("An agent did not load: %s", error)
                    for warning in self._catalog.warnings:
                        log.warning("%s", warning)
                self._looked = (folder, time.monotonic())
            return self._catalog


def _listing(folder: Path) -> object:
    files: list[object] = [folder]
    for path in sorted(folder.glob("*.py")):
        with suppress(OSError):  # an editor may be replacing it
            stat = path.stat()
            files.append((path.name, stat.st_mtime_ns, stat.st_size))
    return files


_cache = _Cache()


def catalog() -> Catalog:
    return _cache.get(fresh=False)


def agent_named(name: object) -> Offered:
    # Another process may have seen a new file a moment before this one does.
    for fresh in (False, True):
        found = _cache.get(fresh=fresh)
        if isinstance(name, str) and name in found.agents:
            return found.agents[name]
    problems = "".join(f" A file did not load: {error}" for error in found.errors[:3])
    name = str(name)[:128]
    problems += "".join(f" {each}" for each in found.warnings if repr(name) in each.message)
    raise Invalid(f"There is no agent {name!r}. {suggest(name, found.agents)}{problems}")


def agent_of(thread: Thread) -> Offered:
    try:
        agent = agent_named(thread.agent)
    except Invalid as refusal:
        raise Conflict(refusal.message) from None
    if agent.engine != thread.engine:
        raise Conflict(f"{thread.agent} ran on the {thread.engine} engine, and no longer does.")
    return agent
