"""`make test-claude-code`: the hook's checks with the real Claude Code, where it has no network."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKED_WITH = "2.1.358"
# A new network namespace has only a loopback interface, which starts out down.
ISOLATED = (
    *("unshare", "--user", "--map-root-user", "--net"),
    *("sh", "-c", 'ip link set lo up && exec "$@"', "sh"),
)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.real_claude")
    parser.add_argument("--version", default=CHECKED_WITH, help="Of Claude Code, or latest.")
    options, for_pytest = parser.parse_known_args()
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    if missing := [name for name in ("npm", "unshare", "ip") if not shutil.which(name, path=path)]:
        parser.error(f"this needs Linux with {' and '.join(missing)}")
    with tempfile.TemporaryDirectory(prefix="reviewhub-claude-code-") as folder:
        env = os.environ | {"PATH": path, "CLAUDE_CODE": str(_install(options.version, folder))}
        # The file's name keeps it out of `make test`.
        pytest = [sys.executable, "-m", "pytest", "-q", "-rfEs", "tests/real_claude/checks.py"]
        return subprocess.run([*ISOLATED, *pytest, *for_pytest], env=env).returncode


def _install(version, folder):
    # No install script, so that none of its code runs while there is a network.
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefix", folder]
    subprocess.run(["npm", "install", *flags, f"@anthropic-ai/claude-code@{version}"], check=True)
    return min(Path(folder).glob("node_modules/@anthropic-ai/claude-code-linux-*/claude"))


if __name__ == "__main__":
    sys.exit(main())
