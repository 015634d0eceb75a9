"""`make test`: the tests on SQLite and, beside them, the database tests on PostgreSQL."""

import os
import subprocess
import sys
import tempfile

from tests.support import postgres


def start(*arguments, output=None):
    parallel = ["-n", "auto", "--maxprocesses=4", "--dist=loadfile", "--no-loadscope-reorder"]
    command = [sys.executable, "-m", "pytest", "-q", "-rfEs", *parallel, *arguments, *sys.argv[1:]]
    return subprocess.Popen(command, stdout=output, stderr=output)


def main():
    print("Tests on SQLite", flush=True)
    on_sqlite = start()
    if not postgres.binaries():
        failed = on_sqlite.wait()
        print("\nSKIPPED the tests on PostgreSQL: its initdb is not installed.")
        return 1 if os.environ.get("CI") == "true" else failed
    # Side by side, because each spends a quarter of its time waiting for other processes.
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        on_postgres = start("--database=postgres", "-m=database", output=output)
        failed = on_sqlite.wait()
        print("\nDatabase tests, on PostgreSQL", flush=True)
        failed = on_postgres.wait() or failed
        output.seek(0)
        print(output.read(), end="")
    return failed


if __name__ == "__main__":
    sys.exit(main())
