"""The agents that this hub offers. The folder is read again when a file that it uses changes."""

import gc
import logging
import threading
import time
import typing
from collections.abc import Callable, Collection
from pathlib import Path

from django.conf import settings

from reviewhub.refusals import Conflict, Invalid
from reviewhub.runner import engines, slow_imports
from reviewhub.runner.agent_files import AgentFiles
from reviewhub.runner.crashed_imports import guarded
from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.definitions.loader import NATIVE, TOOLBOX, Catalog, Offered, load_folder
from reviewhub.threads.models import Thread

log = logging.getLogger(__name__)

_LOOK_EVERY = 1.0
_WAIT_FOR_READING = 2.0  # seconds, after which callers go on with the agents of the last reading


class _Cache:
    """The folder is read on a thread of its own, so that a slow file holds up no known agent."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._catalog = Catalog()
        self._files: AgentFiles | None = None
        self._looked_at = 0.0
        self._reading: threading.Thread | None = None
        self._reading_began = 0.0

    def get(self, *, fresh: bool) -> Catalog:
        folder = Path(settings.REVIEWHUB_AGENTS)
        must_wait = fresh or not (self._files and self._files.folder == folder)
        if must_wait and self._reading:
            self._reading.join()  # it may have begun before the change that the caller looks for
        with self._lock:
            is_due = must_wait or time.monotonic() - self._looked_at > _LOOK_EVERY
            if is_due and not (self._reading and self._reading.is_alive()):
                self._read_if_changed(folder)
        if self._reading:
            left = self._reading_began + _WAIT_FOR_READING - time.monotonic()
            self._reading.join(None if must_wait else max(left, 0))
        return self._catalog

    def with_names(self, find: Callable[[], Offered]) -> tuple[Offered, set[str]]:
        """The agent that `find` returns, and its names, both from one reading of the folder.

        A later reading does not know the earlier agent, so it tries again after a reload.
        """
        while True:
            before, agent = self.get(fresh=False), find()
            if self.get(fresh=False) is before:
                return agent, before.names_of(agent)

    def _read_if_changed(self, folder: Path) -> None:
        is_known = self._files and self._files.folder == folder and not self._files.changed()
        if not is_known or any(each.is_set() for each in self._catalog.read_again):
            reading = threading.Thread(target=self._read, args=[folder], name="agents", daemon=True)
            reading.start()
            self._reading_began, self._reading = time.monotonic(), reading
        self._looked_at = time.monotonic()

    def _read(self, folder: Path) -> None:
        files = AgentFiles(folder, self._files)
        slow_imports.forget_outdated()
        found = load_folder(folder, engines.make_finder, guarded)
        files.note_reading(found.settings_files, failed=bool(found.errors))
        is_reload, self._catalog, self._files = bool(self._files), found, files
        if is_reload:
            _free_old_modules()
        for error in self._catalog.errors:
            log.error("An agent did not load: %s", error)
        for warning in self._catalog.warnings:
            log.warning("%s", warning)


def _free_old_modules() -> None:
    # `typing` remembers each `Optional[Order]`, and through the class all of its file's variables.
    for clear_cache in getattr(typing, "_cleanups", ()):
        clear_cache()
    gc.collect()  # modules refer to themselves, and an idle process may not collect for hours


_cache = _Cache()


def catalog() -> Catalog:
    return _cache.get(fresh=False)


def agent_named(name: object) -> Offered:
    if agent := _look_for(name, Catalog.find):
        return agent
    if str(name) in catalog().toolboxes:
        raise Invalid(f"{name} is a toolbox. An MCP client calls its tools at /mcp/{name}.")
    raise _not_found_error("agent", name, catalog().agents)


def toolbox_named(name: str) -> Offered:
    if toolbox := _look_for(name, lambda found, name: found.toolboxes.get(name)):
        return toolbox
    raise _not_found_error("toolbox", name, catalog().toolboxes)


def _look_for(name: object, find: Callable[[Catalog, str], Offered | None]) -> Offered | None:
    # Another process may have seen a new file a moment before this one does.
    tries = (
        find(_cache.get(fresh=fresh), name) for fresh in (False, True) if isinstance(name, str)
    )
    return next(filter(None, tries), None)


def _not_found_error(kind: str, wanted: object, known: Collection[str]) -> Invalid:
    found, name = catalog(), str(wanted)[:128]
    problems = "".join(f" A file did not load: {error}" for error in found.errors[:3])
    problems += "".join(f" {each}" for each in found.warnings if repr(name) in each.message)
    return Invalid(f"There is no {kind} {name!r}. {suggest(name, known)}{problems}")


def agent_of(thread: Thread) -> Offered:
    try:
        if thread.engine == TOOLBOX:
            return toolbox_named(thread.agent)
        agent = agent_named(thread.agent) if thread.engine == NATIVE else _hosted_graph_of(thread)
    except Invalid as refusal:
        raise Conflict(refusal.message) from None
    if agent.engine != thread.engine:
        raise Conflict(f"{thread.agent} ran on the {thread.engine} engine, and no longer does.")
    return agent


def agent_and_names_of(thread: Thread) -> tuple[Offered, set[str]]:
    """Also every name that the agent goes by, since a rule may use any of them."""
    return _cache.with_names(lambda: agent_of(thread))


def _hosted_graph_of(thread: Thread) -> Offered:
    source, version = thread.agent_source, thread.agent_version
    if agent := _look_for(
        thread.agent, lambda found, name: found.find_again(name, source, version)
    ):
        return agent
    file = source.partition(":")[0]
    if file and Path(settings.REVIEWHUB_AGENTS, file).exists():
        raise _not_found_error("graph", source, ())
    return agent_named(thread.agent)  # its file has been renamed
