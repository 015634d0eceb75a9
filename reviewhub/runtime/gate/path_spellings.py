"""The many ways to spell one path, most of them Windows' own."""

import re
from urllib.parse import unquote

from reviewhub.runtime.gate.doubt import Unsure

SHORT_NAME = "a path has a short name, such as PROGRA~1, that may stand for another"

_DRIVE = re.compile(r"/[A-Z]:(?=/|$)")
_NAMES_A_DRIVE = re.compile(r"/?[A-Za-z]:[\\/]|\\\\|\\\?\?\\")
_MOUNTED = re.compile(r"/(?:mnt/|(?:proc/)?cygdrive/)?([A-Za-z])(?=/|$)")
_MAY_BE_WINDOWS = re.compile(r"/?[A-Za-z]:([\\/]|$)|\\|//[?.]/|(?i:file:/+(localhost/)?[a-z][:|])")
_WINDOWS_FOLDER = re.compile(rf"{_NAMES_A_DRIVE.pattern}|/cygdrive/[a-z]/|/[a-z]/Users/")
_DEVICE = re.compile(r"(?://[?.]|/\?\?)/(?:(UNC/)|(?=[A-Z]:))", re.IGNORECASE)
_DRIVE_SHARE = re.compile(r"//([^/]+)/([A-Za-z])\$(?=/|$)")
_THIS_MACHINE = re.compile(r"localhost|127(\.\d+){3}|\[?::1\]?|0?--1\.ipv6-literal\.net|\.", re.I)
_GIT_BASH_FOLDER = re.compile(r"/(tmp|dev|proc)(/|$)", re.IGNORECASE)
# HEAD~1 is git's, and far more common than a file whose short name it is.
_SHORT = re.compile(r"(?!head~)([^.~ ]{1,6})~\d{1,6}(?:\.([^. ]{1,3}))?", re.IGNORECASE)

_VARIABLE = re.compile(
    r"(?:%HOMEDRIVE%)?(?:%(\w+)%|\$\{(?:env:)?(\w+)\}|\$[eE]nv:(\w+)|\$([A-Z_]+))(?=[\\/]|$)"
)
_HOME_FOLDERS = {
    **dict.fromkeys(("HOME", "USERPROFILE", "HOMEPATH"), "~"),
    "APPDATA": "~/AppData/Roaming",
    "LOCALAPPDATA": "~/AppData/Local",
}
_FOLDERS = _HOME_FOLDERS | {"CLAUDE_PROJECT_DIR": ".", "PWD": "."}
# Before a bracket or a dot, a backslash may be a wildcard pattern's escape.
_SEPARATING_BACKSLASH = re.compile(r"\\(?:[\w*\\$]|$)|^(?:\.\.?|~|[A-Za-z]:|\*\*)\\")
# CEL reads "C:\temp\new" as holding a tab and a line break.
ESCAPES = dict(zip("\a\b\f\n\r\t\v", "abfnrtv", strict=True))
_UNESCAPE = str.maketrans({character: f"\\{letter}" for character, letter in ESCAPES.items()})


def names_a_drive(path: str) -> bool:
    return bool(_NAMES_A_DRIVE.match(path))


def is_windows_folder(folder: str) -> bool:
    return bool(_WINDOWS_FOLDER.match(folder))


def may_be_windows(*paths: str) -> bool:
    """/mnt/c is an ordinary folder too, so it is a drive only where compared with another."""
    return any(map(_MAY_BE_WINDOWS.match, paths)) or all(map(_MOUNTED.match, paths))


def drive_of(path: str) -> str:
    """`/C:` for /C:/Users, and empty for a path on no drive."""
    return drive[0] if (drive := _DRIVE.match(path)) else ""


def is_rooted(path: str) -> bool:
    return path.startswith("/") and not drive_of(path) and not _GIT_BASH_FOLDER.match(path)


def from_url(path: str) -> str:
    if path[:6].lower() not in ("file:/", "file:\\"):
        return path
    rest = re.sub(r"(?i)^//(localhost)?(?=/[^/]|//)", "", unquote(path[5:]).replace("\\", "/"))
    return re.sub(r"^/*([A-Za-z])[:|]", r"\1:", rest)


def variable_in(path: str) -> str:
    """The name of the environment variable that the path starts with, if it does."""
    found = _VARIABLE.match(path)
    return "".join(found.groups("")).upper() if found else ""


def with_tilde(path: str, folders: dict[str, str] = _HOME_FOLDERS) -> str:
    folder = folders.get(variable_in(path))
    return _VARIABLE.sub(folder, path, count=1) if folder else path


def respell(pattern: str) -> str:
    """A pattern as it should be written: with forward slashes, and ~ for the home folder."""
    pattern = with_tilde(from_url(pattern.translate(_UNESCAPE)), _FOLDERS)
    if _SEPARATING_BACKSLASH.search(pattern):
        pattern = re.sub(r"(?<=[^/])//+", "/", pattern.replace("\\", "/"))
    return _without_device(pattern)


def slashed(path: str, start: str = "", drive: str | None = "") -> str:
    """A Windows path with forward slashes, and its drive as in /C:/Users.

    Some paths depend on more than `start`, the working folder. They raise Unsure if they may lead
    to `drive`, or in any case if that is None.
    """
    from_root = re.match(r"\\(?![\\/])", path)
    path = _without_device(path.replace("\\", "/"))
    root, known = "", True
    if share := _DRIVE_SHARE.match(path):
        if _THIS_MACHINE.fullmatch(share[1]):
            root, path = f"/{share[2].upper()}:", path[share.end() :]
        else:  # the server may be this machine, by its name
            known = drive != f"/{share[2].upper()}:"
    elif path.startswith(("//?/", "//./", "/??/")):  # a volume or a device, by its inner name
        known = drive == ""
    elif named := re.match(r"/?([A-Za-z]):", path):
        root, path = f"/{named[1].upper()}:", path[named.end() :]
        # C:x starts from the folder that is current on that drive.
        if not path.startswith("/") and not named[0].startswith("/"):
            known = root == drive_of(start) or drive not in (None, root)
            root, path = start.rstrip("/") if root == drive_of(start) else root, f"/{path}"
    elif from_root:
        root = drive_of(start) or drive or ""
    elif re.match(r"(?i)/(users|windows)(/|$)", path):
        root = drive_of(start)
    elif mounted := _MOUNTED.match(path):
        root, path = f"/{mounted[1].upper()}:", path[mounted.end() :]
    if not known:
        raise Unsure("the drive or folder that a Windows path starts from is not known")
    return root + "/".join(map(_opened, path.split("/")))


def has_short_name(path: str, besides: tuple[str, ...]) -> bool:
    """`besides` are folders whose own spelling is taken as it is."""
    if "~" not in path:
        return False
    rest = min((f"{path}/".removeprefix(f"{folder}/") for folder in besides), key=len)
    return any(map(_SHORT.fullmatch, rest.split("/")))


def may_lie_under(path: str, folder: str) -> bool:
    """Whether it would, if a short name in either stood for the other's long one."""
    if "~" not in path + folder:
        return False
    ours, theirs = path.casefold().split("/"), folder.casefold().split("/")
    pairs = [(a, b) for a, b in zip(ours, theirs, strict=False) if a != b]
    alike = all(_may_stand_for(a, b) or _may_stand_for(b, a) for a, b in pairs)
    return len(ours) >= len(theirs) and bool(pairs) and alike


def may_fit(path: str, pattern: str) -> bool:
    """Whether a short name in the path may stand for one that the pattern asks for."""
    if "~" not in path:
        return False
    wanted = [part for part in pattern.split("/") if part.strip("*")]
    short = filter(_SHORT.fullmatch, path.split("/"))
    return any(_may_stand_for(name, part) for name in short for part in wanted)


def _may_stand_for(short: str, name: str) -> bool:
    """A short name keeps at least two letters from the start, and three of the extension."""
    if not (found := _SHORT.fullmatch(short.casefold())):
        return False
    stem, dot, extension = name.casefold().lstrip(".").rpartition(".")
    if dot and extension.isalnum() and extension[:3] != found[2]:
        return False
    start = re.match(r"[a-z0-9]{0,2}", re.sub("[. ]", "", stem if dot else extension))
    return bool(start and found[1].startswith(start[0]))


def _without_device(path: str) -> str:
    device = _DEVICE.match(path)
    return ("//" if device[1] else "") + path[device.end() :] if device else path


def _opened(name: str) -> str:
    """Windows opens `.env` for `.env.`, `.env ` and `.env::$DATA`. `.env:x` is a part of it."""
    name = name.partition(":")[0] or name
    return name.rstrip(" ") if name.rstrip(" ") in (".", "..") else name.rstrip(". ") or name
