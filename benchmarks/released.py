"""Version 0.1.0, unpacked from git, for the parts that compare with it."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.processes import ROOT

COMMIT = "ae4b160"


@contextmanager
def unpacked():
    with tempfile.TemporaryDirectory(prefix="reviewhub-release-") as folder:
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield Path(folder)


def environment(tree):
    # Without the second, Python would look first in this tree, where a `Hub` runs its commands.
    return {"PYTHONPATH": tree, "PYTHONSAFEPATH": 1}
