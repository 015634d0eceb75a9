import argparse
import importlib
import os
import platform
from importlib.metadata import version

from tests.support.postgres import Postgres, execute

# Each module's `measure(server, rounds)` yields the lines of the report.
PARTS = (
    *("steps", "disk", "resume", "cycles", "pending", "sockets", "pages", "export", "footprint"),
    *("hook", "streams", "side_by_side", "replay", "rate_limit", "hosted_chat", "erasure"),
    *(
        "agent_files",
        "runaways",
        "commands",
        "large_values",
        "awkward_text",
        "hung_receivers",
        "upgrade",
        "backlog",
        "mixed_runners",
        "hung",
        "burst",
        "idle",
    ),
)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"Any of: {', '.join(PARTS)}.")
    parser.add_argument("--rounds", type=int, default=5, help="Of each side, taken in turns.")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    with Postgres(durable=True) as server:
        postgres = execute(server.url(), "SHOW server_version")[0][0].split()[0]
        print(
            f"{os.cpu_count()} cores, Python {platform.python_version()}, PostgreSQL {postgres} "
            f"with fsync on, LangGraph {version('langgraph')}. Medians, then lowest and highest."
        )
        for name in options.parts or PARTS:
            part = importlib.import_module(f"benchmarks.{name}")
            print(f"\n{part.__doc__.splitlines()[0]}", flush=True)
            for line in part.measure(server, options.rounds):
                print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
