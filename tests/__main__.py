"""`make test`: the tests on SQLite, then those that use a database again on PostgreSQL."""

import os
import subprocess
import sys

from tests.support import postgres


def run(title, *arguments):
    print(f"\n{title}", flush=True)
    parallel = ["-n", "auto", "--maxprocesses=4", "--dist=loadfile", "--no-loadscope-reorder"]
    command = [sys.executable, "-m", "pytest", "-q", "-rfEs", *parallel, *arguments, *sys.argv[1:]]
    return subprocess.run(command).returncode


def main():
    failed = run("Tests on SQLite")
    if postgres.binaries():
        return run("Database tests, on PostgreSQL", "--database=postgres", "-m=database") or failed
    print("\nSKIPPED the tests on PostgreSQL: its initdb is not installed.")
    return 1 if os.environ.get("CI") == "true" else failed


if __name__ == "__main__":
    sys.exit(main())
