"""Compares paths with patterns, however they are spelt."""

import os
import posixpath
import re
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from math import prod

from wcmatch import glob

from reviewhub.runtime.gate import path_spellings as spellings
from reviewhub.runtime.gate.budget import Budget
from reviewhub.runtime.gate.doubt import Unsure, any_true

_LONGEST = 4096
WILDCARD = re.compile(r"[*?\[]")
_AFTER_STAR = re.compile(r"\*+([^*?\[]*)")
_HOME = re.compile(r"/root(?=/|$)|/(home|Users)/[^/]+|/[A-Z]:/(?i:home|users)/[^/]+")


@dataclass(frozen=True)
class Place:
    """Where a call's paths start from. Links can be followed only if it is on this machine."""

    cwd: str = ""
    home: str = ""  # left empty, it is read from a cwd such as /home/ann/site
    local: bool = False
    project: str = ""  # fixed for a session, while cwd follows the agent's `cd`. Left empty, cwd


class Reading(Enum):
    """One path can mean several files, so a condition is tried under each reading."""

    WRITTEN = "dots removed, and nothing else"
    FOLLOWED = "links in the path followed, and spellings such as $HOME and file:// understood"
    LOOSE = "links in the pattern followed too, case ignored, and Windows' spellings on any system"


class Paths:
    """A relative path starts from the working folder, and a relative pattern from the project."""

    def __init__(self, place: Place, reading: Reading, budget: Budget) -> None:
        self.place, self.reading, self.budget = place, reading, budget
        self.windows, self.cwd, self._root, self.home = _folders(place)

    @property
    def project(self) -> str:
        """In the form that `resolve` gives. It is "." if the agent names no folder."""
        return self._resolved(".", self._root, self.windows, follow=False)

    def resolve(self, path: str) -> str:
        """One spelling for each file: forward slashes, no dots, and a drive as in /C:/Users."""
        path = spellings.from_url(path)
        if windows := self.windows or (not self.cwd and spellings.names_a_drive(path)):
            path = spellings.with_tilde(path)
        found = self._resolved(path, self.cwd, windows, self.reading != Reading.WRITTEN, None)
        if windows and spellings.has_short_name(found, besides=(self.cwd, self._root, self.home)):
            raise Unsure(spellings.SHORT_NAME)
        return found

    def matches(self, path: str, pattern: str) -> bool:
        """A pattern with no slash is a file's name, in any folder."""
        meant = self._meant(pattern)
        if meant == pattern:
            return self._matches(path, pattern)
        return any_true(lambda each: self._matches(path, each), (meant, pattern))

    def inside(self, path: str, folder: str) -> bool:
        meant = self._meant(folder)
        if self.reading == Reading.LOOSE and "*" in meant:
            return self._matches(path, f"{meant.rstrip('/')}/**") or self._under(path, folder, "**")
        return any_true(lambda each: self._under(path, each, "**"), dict.fromkeys((meant, folder)))

    def _meant(self, pattern: str) -> str:
        """One reading keeps to what is written, so that no respelling widens an allow rule."""
        if self.reading == Reading.WRITTEN:
            return pattern
        meant = spellings.respell(pattern)
        if spellings.variable_in(meant):
            raise Unsure("a pattern starts with a variable, whose value is not known")
        return meant

    def _matches(self, path: str, pattern: str) -> bool:
        windows = self._as_windows(path, pattern)
        if "/" not in pattern and pattern not in (".", "..", "~"):
            found = self._found(path, windows)
            if self._fits(posixpath.basename(found), pattern, windows):
                return True
            # The file of that name in the project may be a link to this one.
            linked = self.reading == Reading.LOOSE and self.place.local
            return linked and found == self._resolved(pattern, self._root, False, follow=True)
        if pattern.endswith("/"):
            pattern += "**"
        if pattern.startswith("**/"):
            return self._fits(self._found(path, windows).lstrip("/"), pattern, windows)
        parts = pattern.split("/")
        fixed = next((i for i, part in enumerate(parts) if WILDCARD.search(part)), len(parts))
        folder = "/".join(parts[:fixed]) or ("/" if pattern.startswith("/") else ".")
        return self._under(path, folder, "/".join(parts[fixed:]))

    def _under(self, path: str, folder: str, rest: str) -> bool:
        windows, loose = self._as_windows(path, folder), self.reading == Reading.LOOSE
        if windows and folder[1:] == ":":
            folder += "/"
        folder = self._resolved(folder, self._root, windows, follow=loose)
        found = self._found(path, windows, spellings.drive_of(folder))
        if not self.cwd and (found.startswith("/") != folder.startswith("/") or found[:2] == ".."):
            raise Unsure("the folder that a relative path starts from is not known")
        if loose:
            found, folder = found.casefold(), folder.casefold()
        if found == folder:
            return rest in ("", "**")
        start = "" if folder == "." else folder.rstrip("/") + "/"
        if found.startswith(start):
            return bool(rest) and self._fits(found[len(start) :], rest, windows)
        if windows and spellings.may_lie_under(found, folder):
            raise Unsure(spellings.SHORT_NAME)
        return False

    def _as_windows(self, path: str, pattern: str) -> bool:
        """A session may reach Windows' files from WSL, or may not say where it works."""
        if self.windows:
            return True
        if self.reading == Reading.LOOSE:
            return "\\" in path or spellings.may_be_windows(path, pattern)
        return not self.cwd and any(map(spellings.names_a_drive, (path, pattern)))

    def _found(self, path: str, windows: bool, drive: str = "") -> str:
        """`drive` is the one that the path is being compared with."""
        if self.reading != Reading.WRITTEN:
            path = spellings.with_tilde(spellings.from_url(path))
        follow = self.reading != Reading.WRITTEN
        found = self._resolved(path, self.cwd, windows, follow, drive)
        # On Windows, /Users is on the current drive. Git Bash keeps a few such folders elsewhere.
        on_windows = self.windows or not self.cwd
        if drive and on_windows and self.reading == Reading.LOOSE and spellings.is_rooted(found):
            return (spellings.drive_of(self.cwd) or drive) + found
        return found

    def _fits(self, path: str, pattern: str, windows: bool) -> bool:
        if self._glob(path, pattern):
            return True
        if windows and spellings.may_fit(path, pattern):
            raise Unsure(spellings.SHORT_NAME)
        return False

    def _glob(self, path: str, pattern: str) -> bool:
        ignore_case = self.reading == Reading.LOOSE
        self.budget.spend_once((pattern, ignore_case), 300 + 40 * len(pattern))
        # The matcher backtracks: each star may end wherever the text after it occurs in the path.
        after_stars = _AFTER_STAR.findall(pattern.casefold())[:-1]
        tries = prod(path.casefold().count(text) + 1 for text in after_stars)
        self.budget.spend(10 + tries * len(path) // 100)
        # wcmatch 13.0 takes a line break for the end of the path, so it is swapped for a NUL,
        # which no path holds.
        path, pattern = path.replace("\n", "\0"), pattern.replace("\n", "\0")
        return _matcher(pattern, ignore_case).match(path)

    def _resolved(
        self, path: str, start: str, windows: bool, follow: bool, drive: str | None = ""
    ) -> str:
        if "\0" in path or len(path) > _LONGEST:
            raise Unsure("a path is too long, or holds a NUL")
        home = self.home
        if windows:
            if not self.windows:  # in WSL, these may be under /mnt/c
                start, home = spellings.slashed(start), spellings.slashed(home)
            path = spellings.slashed(path, start, drive)
        first, slash, rest = path.partition("/")
        if first.startswith("~"):
            if first != "~" or not home:
                raise Unsure("the home folder that ~ stands for is not known")
            path = home + slash + rest
        path = posixpath.join(start, path)
        self.budget.spend(10 + len(path) // (2 if windows else 10))
        if follow and self.place.local and not (windows and spellings.drive_of(path)):
            self.budget.spend(path.count("/") * (8 + len(path) // 200))
            return os.path.realpath(path)
        root = spellings.drive_of(path) if windows else ""  # `..` cannot leave a drive
        path = re.sub("^//", "/", posixpath.normpath(path[len(root) :] or ("/" if root else ".")))
        return (root + path).rstrip("/") if root else path


@lru_cache(maxsize=1024)
def _folders(place: Place) -> tuple[bool, str, str, str]:
    """Whether the session is on Windows, and its working folder, project and home folder."""
    given = (place.cwd, place.project or place.cwd, place.home)
    windows = not place.local and any(map(spellings.is_windows_folder, given))
    cwd, project, home = map(spellings.slashed, given) if windows else given
    project = posixpath.join(cwd, project) if place.project else project
    guessed = _HOME.match(project) or _HOME.match(cwd)
    return windows, cwd, project, home or (guessed[0] if guessed else "")


@lru_cache(maxsize=1024)
def project_of(place: Place) -> str:
    try:
        return Paths(place, Reading.WRITTEN, Budget()).project
    except Unsure:
        return "."


@lru_cache(maxsize=1024)
def _matcher(pattern: str, ignore_case: bool) -> "glob.WcMatcher[str]":
    case = glob.IGNORECASE if ignore_case else glob.CASE
    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX | case
    # `keys/**` also matches `keys` itself, because removing a folder removes what is in it.
    return glob.compile([pattern, pattern.removesuffix("/**")], flags=flags)
