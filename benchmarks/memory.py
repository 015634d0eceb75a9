"""A process's resident memory, in megabytes. Needs Linux's /proc."""

import re
from pathlib import Path


def resident(pid):
    return _status(pid, "VmRSS")


def peak(pid):
    return _status(pid, "VmHWM")


def _status(pid, field):
    """0 for a child that has ended and not yet been waited for."""
    found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0
