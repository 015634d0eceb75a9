"""Compares paths with patterns, however they are spelt."""

import os
import posixpath
import re
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from math import prod

from wcmatch import glob

from reviewhub.runtime.gate.rules.budget import Budget
from reviewhub.runtime.gate.rules.spec import Unsure

_LONGEST = 4096
_WILD = re.compile(r"[*?\[]")
_AFTER_STAR = re.compile(r"\*+([^*?\[]*)")
_WINDOWS = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_HOME = re.compile(r"/root(?=/|$)|(/[A-Z]:)?/(home|Users)/[^/]+")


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
    FOLLOWED = "links in the path followed"
    LOOSE = "links in the pattern followed too, and case ignored as macOS and Windows do"


class Paths:
    def __init__(self, place: Place, reading: Reading, budget: Budget) -> None:
        self.place, self.reading, self.budget = place, reading, budget
        self.windows = bool(_WINDOWS.match(place.cwd))
        self.cwd = self._slashed(place.cwd)
        home = _HOME.match(self.cwd)
        self.home = self._slashed(place.home) or (home[0] if home else "")

    @property
    def project(self) -> str:
        """In the form that `resolve` gives. It is "." if the agent names no folder."""
        return self._resolved(self.place.project or ".", follow=False)

    def resolve(self, path: str) -> str:
        """One spelling for each file: forward slashes, no dots, and a drive as in /C:/Users."""
        return self._resolved(path, follow=self.reading != Reading.WRITTEN)

    def matches(self, path: str, pattern: str) -> bool:
        """A pattern with no slash is a file's name, in any folder."""
        found = self._resolved(path, follow=self.reading != Reading.WRITTEN)
        if "/" not in pattern and pattern not in (".", "..", "~"):
            if self._glob(posixpath.basename(found), pattern):
                return True
            # The file of that name in the working folder may be a link to this one.
            linked = self.reading == Reading.LOOSE and self.place.local
            return linked and found == self._resolved(pattern, follow=True)
        if pattern.endswith("/"):
            pattern += "**"
        if pattern.startswith("**/"):
            return self._glob(found.lstrip("/"), pattern)
        parts = pattern.split("/")
        fixed = next((i for i, part in enumerate(parts) if _WILD.search(part)), len(parts))
        folder = "/".join(parts[:fixed]) or ("/" if pattern.startswith("/") else ".")
        return self._under(found, folder, "/".join(parts[fixed:]))

    def inside(self, path: str, folder: str) -> bool:
        return self._under(self._resolved(path, self.reading != Reading.WRITTEN), folder, "**")

    def _under(self, found: str, folder: str, rest: str) -> bool:
        folder = self._resolved(folder, follow=self.reading == Reading.LOOSE)
        if not self.cwd and (found.startswith("/") != folder.startswith("/") or found[:2] == ".."):
            raise Unsure("the folder that a relative path starts from is not known")
        if self.reading == Reading.LOOSE:
            found, folder = found.casefold(), folder.casefold()
        if found == folder:
            return rest in ("", "**")
        start = "" if folder == "." else folder.rstrip("/") + "/"
        return bool(rest) and found.startswith(start) and self._glob(found[len(start) :], rest)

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

    def _resolved(self, path: str, follow: bool) -> str:
        if "\0" in path or len(path) > _LONGEST:
            raise Unsure("a path is too long, or holds a NUL")
        path = self._slashed(path)
        first, slash, rest = path.partition("/")
        if first.startswith("~"):
            if first != "~" or not self.home:
                raise Unsure("the home folder that ~ stands for is not known")
            path = self.home + slash + rest
        path = posixpath.join(self.cwd, path)
        self.budget.spend(10 + len(path) // (2 if self.windows else 10))
        if follow and self.place.local:
            self.budget.spend(path.count("/") * (8 + len(path) // 200))
            return os.path.realpath(path)
        return re.sub("^//", "/", posixpath.normpath(path))

    def _slashed(self, path: str) -> str:
        if not self.windows:
            return path
        path = re.sub(r"^(?://[?.]/)?([A-Za-z]):", _drive, path.replace("\\", "/"))
        # Windows opens `.env` for `.env.`, `.env ` and `.env::$DATA`.
        return re.sub(r"(?<=[^./ ])(?:::\$DATA|[. ]+)(?=/|$)", "", path, flags=re.IGNORECASE)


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


def _drive(match: re.Match[str]) -> str:
    return f"/{match[1].upper()}:"
