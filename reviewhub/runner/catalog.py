"""The agents that this hub offers. The folder is read again when a file that it uses changes."""

import logging
import threading
import time
from collections.abc import Callable, Collection
from pathlib import Path

from django.conf import settings

from reviewhub.refusals import Conflict, Invalid
from reviewhub.runner import engines
from reviewhub.runner.agent_files import AgentFiles
from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.definitions.loader import NATIVE, TOOLBOX, Catalog, Offered, load_folder
from reviewhub.threads.models import Thread

log = logging.getLogger(__name__)

_LOOK_EVERY = 1.0


class _Cache:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._catalog = Catalog()
        self._files: AgentFiles | None = None
        self._looked: tuple[Path | None, float] = (None, 0.0)

    def get(self, *, fresh: bool) -> Catalog:
        folder = Path(settings.REVIEWHUB_AGENTS)
        with self._lock:
            where, when = self._looked
            if fresh or where != folder or time.monotonic() - when > _LOOK_EVERY:
                is_known = (
                    self._files and self._files.folder == folder and not self._files.changed()
                )
                if not is_known or any(each.is_set() for each in self._catalog.read_again):
                    self._read(folder)
                self._looked = (folder, time.monotonic())
            return self._catalog

    def with_names(self, find: Callable[[], Offered]) -> tuple[Offered, set[str]]:
        # Only the reading that gave the agent knows its names. With the lock held, that is the one
        # from before the search, or else one that the search itself has just made.
        with self._lock:
            before, agent = self.get(fresh=False), find()
            return agent, before.names_of(agent) or self.get(fresh=False).names_of(agent)

    def _read(self, folder: Path) -> None:
        files = AgentFiles(folder, self._files)
        self._catalog, self._files = load_folder(folder, engines.make_finder), files
        files.note_reading(self._catalog.settings_files, failed=bool(self._catalog.errors))
        for error in self._catalog.errors:
            log.error("An agent did not load: %s", error)
        for warning in self._catalog.warnings:
            log.warning("%s", warning)


_cache = _Cache()


def catalog() -> Catalog:
    return _cache.get(fresh=False)


def agent_named(name: object) -> Offered:
    if agent := _look_for(name, Catalog.find):
        return agent
    if str(name) in catalog().toolboxes:
        raise Invalid(f"{name} is a toolbox. An MCP client calls its tools at /mcp/{name}.")
    raise _missing("agent", name, catalog().agents)


def toolbox_named(name: str) -> Offered:
    if toolbox := _look_for(name, lambda found, name: found.toolboxes.get(name)):
        return toolbox
    raise _missing("toolbox", name, catalog().toolboxes)


def _look_for(name: object, find: Callable[[Catalog, str], Offered | None]) -> Offered | None:
    # Another process may have seen a new file a moment before this one does.
    tries = (
        find(_cache.get(fresh=fresh), name) for fresh in (False, True) if isinstance(name, str)
    )
    return next(filter(None, tries), None)


def _missing(kind: str, wanted: object, known: Collection[str]) -> Invalid:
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
        raise _missing("graph", source, ())
    return agent_named(thread.agent)  # its file has been renamed
