"""The effect of using a path or a URL, which depends on where it leads."""

import posixpath
import re
from fnmatch import fnmatchcase
from urllib.parse import unquote, urlsplit

from reviewhub.runtime.gate.budget import Budget
from reviewhub.runtime.gate.doubt import Unsure
from reviewhub.runtime.gate.effects.entries import Tables
from reviewhub.runtime.gate.effects.kinds import Effect
from reviewhub.runtime.gate.paths import WILDCARD, Paths, Place, Reading, project_of

_STREAM = re.compile(r"/dev/(null|zero|u?random|tty|std(in|out|err)|fd/\d)")
# The root, a drive, a home folder and the folder of home folders.
_WIDE = re.compile(r"(/[A-Z]:)?/?((home|Users)(/[^/]+)?|root)?")
_HOST = re.compile(r"[a-z0-9_]([a-z0-9_.-]*[a-z0-9])?|[0-9a-f:]+")
_CLOUD_CREDENTIALS = ("169.254.", "metadata.google.internal", "fd00:ec2:")
_WORKTREE = re.compile(r"^\.claude/worktrees/[^/]+/")  # a copy of the project, not settings


def is_wide(folder: str) -> bool:
    """So much lies under such a folder that a yes to reading it does not reach its subfolders."""
    return bool(_WIDE.fullmatch(folder))


def is_inside(path: str, folder: str) -> bool:
    if folder == ".":
        return not path.startswith("/") and path.partition("/")[0] != ".."
    if re.match(r"/[A-Z]:", folder):
        path, folder = path.casefold(), folder.casefold()
    return path == folder or path.startswith(folder.rstrip("/") + "/")


class Targets:
    def __init__(self, place: Place, tables: Tables) -> None:
        self.tables, self.project = tables, project_of(place)
        budget = Budget()
        self._paths = Paths(place, Reading.FOLLOWED, budget)
        self._as_written = Paths(place, Reading.WRITTEN, budget) if place.local else self._paths
        # Beside a project that is itself in /tmp there may be other projects.
        home = self._paths.home or "~"
        scratch = (re.sub("^~", lambda _: home, each) for each in tables.lists["scratch"])
        self._scratch = [each for each in scratch if not is_inside(self.project, each)]

    def from_folder(self, folder: str, path: str) -> str:
        """The path as seen from the call's own folder. `folder` is where `cd` led, if anywhere."""
        absolute = r"[/~\\]|[A-Za-z]:" if self._paths.windows else r"[/~]"
        return path if not folder or re.match(absolute, path) else f"{folder}/{path}"

    def resolve(self, path: str) -> str:
        return self._paths.resolve(path)

    def of_path(
        self, role: str, path: str, *, wild: bool = False, file: bool = False
    ) -> list[Effect]:
        """`role` is reads, lists, edits, deletes, or path for one that may be read or written."""
        try:
            found = self.resolve(path)
            spellings = {found, self._as_written.resolve(path)}  # a link, and what it leads to
        except Unsure as doubt:
            return [Effect("delete" if role == "deletes" else "code", str(doubt))]
        if _STREAM.fullmatch(found) and role != "deletes":
            return []
        if found.startswith(("/dev/tcp/", "/dev/udp/")):
            return [Effect("publish", found)]
        effects = self._by_place(role, found, wild, file)
        if any(self._is_sensitive(role, each, wild) for each in spellings):
            return [Effect("sensitive", found), *(each for each in effects if each.risky)]
        return effects

    def of_url(self, url: str) -> list[Effect]:
        unclear = [Effect("code", "an address that programs read in different ways")]
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            host = (parts.hostname or "").rstrip(".").encode("idna").decode()
        except ValueError:
            return unclear
        if parts.scheme == "file":
            return self.of_path("reads", unquote(parts.path), file=True)
        if parts.scheme not in ("http", "https") or re.search(r"[\\\s]", parts.netloc):
            return unclear
        if host.startswith(_CLOUD_CREDENTIALS):
            return [Effect("sensitive", host)]
        return [Effect("fetch", host)] if _HOST.fullmatch(host) else unclear

    def _by_place(self, role: str, found: str, wild: bool, file: bool) -> list[Effect]:
        if role == "deletes":
            return [Effect("delete", found)]
        kind = "read" if role in ("reads", "lists") else "edit"
        if is_inside(found, self.project):
            # What a program does inside the project is part of running it.
            return [] if role == "path" else [Effect(kind, self.project)]
        if scratch := next((each for each in self._scratch if is_inside(found, each)), ""):
            return [Effect(kind, scratch)]
        if kind == "edit":
            return [Effect("write_outside", found)]
        if wild and (wildcard := WILDCARD.search(found)):
            folder = posixpath.dirname(found[: wildcard.start()])
        elif file or re.search(r"[^/]\.[A-Za-z]\w{0,7}$", found):
            folder = posixpath.dirname(found)
        else:
            folder = found
        # Searching a whole home folder reads the keys in it.
        sweeps = role == "reads" and is_wide(folder) and (wild or folder == found)
        return [Effect("sensitive" if sweeps else "read", folder or "..")]

    def _is_sensitive(self, role: str, found: str, wild: bool) -> bool:
        if role == "lists":
            return False
        tables, lists = self.tables, ["secret"] if role == "reads" else ["secret", "protected"]
        # The project may itself lie in a folder such as .claude, which says nothing of its files.
        roots = (each for each in (self.project, *self._scratch) if is_inside(found, each))
        root = next(roots, None)
        if root is not None and root != ".":
            found = _WORKTREE.sub("", found[len(root) :].lstrip("/"))
        name = posixpath.basename(found).casefold()
        if tables.matches("secret", found) and not tables.matches("not_secret", name):
            return True
        if role != "reads" and tables.matches("protected", found):
            return True
        patterns = [pattern.casefold() for each in lists for pattern in tables.lists[each]]
        # To replace .github is to replace its workflows, and to search ~/.config is to read tokens.
        holds_one = any(pattern.startswith(f"{name}/") for pattern in patterns)
        if holds_one and (root is None or (role != "reads" and name.startswith("."))):
            return True
        parts = found.casefold().split("/")
        return wild and (
            any(_may_stand_for(part, patterns) for part in parts)
            or any(_may_lead_to(parts, each.split("/")) for each in patterns if "/" in each)
        )


def _may_lead_to(parts: list[str], pattern: list[str]) -> bool:
    """Whether a path with wildcards, such as `.github/*/ci.yml`, may pass through the pattern."""
    starts = (at for at, part in enumerate(parts[: 1 - len(pattern)]) if part == pattern[0])
    return any(
        all(
            fnmatchcase(name.replace("*", ""), part) or fnmatchcase(part, name)
            for name, part in zip(pattern, parts[at:], strict=False)
        )
        for at in starts
    )


def _may_stand_for(part: str, patterns: list[str]) -> bool:
    """Whether a wildcard such as `.en*` aims at one of these. A bare `*` or `*.py` does not."""
    if not WILDCARD.search(part) or re.fullmatch(r"\*+(\.\w+)?", part):
        return False
    names = {name.replace("*", "") for pattern in patterns for name in pattern.split("/")}
    # A shell's wildcard does not match a leading dot.
    visible = (name for name in names if not name.startswith(".") or part.startswith("."))
    return any(fnmatchcase(name, part.casefold()) for name in visible if name)
