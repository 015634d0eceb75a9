"""Compares paths with patterns, however they are spelt."""

import os
import posixpath
import re
from dataclasses import dataclass
from enum import Enum

from wcmatch import glob

from reviewhub.runtime.gate.rules.spec import Unsure

_LONGEST = 4096
_WILD = re.compile(r"[*?\[]")
_WINDOWS = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_HOME = re.compile(r"/root(?=/|$)|(/[A-Z]:)?/(home|Users)/[^/]+")


@dataclass(frozen=True)
class Place:
    """Where a call's paths start from. Links can be followed only if it is on this machine."""

    cwd: str = ""
    home: str = ""  # left empty, it is read from a cwd such as /home/ann/site
    local: bool = False


class Reading(Enum):
    """One path can mean several files, so a condition is tried under each reading."""

    WRITTEN = "dots removed, and nothing else"
    FOLLOWED = "links in the path followed"
    LOOSE = "links in the pattern followed too, and case ignored as macOS and Windows do"


class Paths:
    def __init__(self, place: Place, reading: Reading) -> None:
        self.place, self.reading = place, reading
        self.windows = bool(_WINDOWS.match(place.cwd))
        self.cwd = self._slashed(place.cwd)
        home = _HOME.match(self.cwd)
        self.home = self._slashed(place.home) or (home[0] if home else "")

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
        case = glob.IGNORECASE if self.reading == Reading.LOOSE else glob.CASE
        flags = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX | case
        # wcmatch 13.0 takes a line break for the end of the path. No path holds a NUL.
        path, pattern = path.replace("\n", "\0"), pattern.replace("\n", "\0")
        # A folder's contents include the folder: removing it removes them.
        return glob.globmatch(path, [pattern, pattern.removesuffix("/**")], flags=flags)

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
        if follow and self.place.local:
            return os.path.realpath(path)
        return re.sub("^//", "/", posixpath.normpath(path))

    def _slashed(self, path: str) -> str:
        if not self.windows:
            return path
        path = re.sub(r"^(?://[?.]/)?([A-Za-z]):", _drive, path.replace("\\", "/"))
        # Windows opens `.env` for `.env.`, `.env ` and `.env::$DATA`.
        return re.sub(r"(?<=[^./ ])(?:::\$DATA|[. ]+)(?=/|$)", "", path, flags=re.IGNORECASE)


def _drive(match: re.Match[str]) -> str:
    return f"/{match[1].upper()}:"
