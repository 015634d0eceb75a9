"""Runs a hub under seeded faults, and checks its promises. Exits 1 if one was broken."""

import argparse
import json
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.chaos.checker import check
from tests.chaos.report import figures
from tests.chaos.run import KINDS, Chaos, Plan
from tests.support.browser import Tabs, chromium
from tests.support.postgres import Postgres

SAFEGUARDS = ("epoch", "ledger", "deny-rules", "revocation")


def main():
    parser = argparse.ArgumentParser("python -m tests.chaos", description=__doc__)
    add = parser.add_argument
    add("--database", choices=["sqlite", "postgres", "both"], default="both")
    add("--seed", type=int, default=Plan.seed)
    add("--calls", type=int, default=Plan.calls, help="gated calls, at least")
    add("--gap", type=int, default=Plan.gap, help="mean tool calls between faults; 0 for none")
    add("--kinds", nargs="+", choices=KINDS, default=KINDS, help="of caller; all by default")
    add("--without", nargs="+", choices=SAFEGUARDS, default=(), help="take these safeguards out")
    add("--watched", type=int, default=Plan.watched, help="calls for which the pages stay open")
    add("--no-browser", action="store_true", help="leave out the open pages")
    options = parser.parse_args()
    if options.calls < 1 or options.gap < 0:
        parser.error("--calls must be 1 or more, and --gap 0 or more")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its processes are ended
    databases = ["sqlite", "postgres"] if options.database == "both" else [options.database]
    outcomes = [run(database, options) for database in databases]
    return 0 if all(outcomes) else 1


def run(database, options):
    runners = Plan.runners if database == "postgres" else 2  # on SQLite the second stands by
    given = ("seed", "calls", "kinds", "watched", "gap", "without")
    plan = Plan(runners=runners, **{name: getattr(options, name) for name in given})
    folder = Path(tempfile.mkdtemp(prefix=f"reviewhub-chaos-{database}-"))
    print(f"{database}, seed {plan.seed}; logs and evidence go to {folder}", flush=True)
    began = time.monotonic()
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(durable=True)) if database == "postgres" else None
        tabs = None
        if not options.no_browser:
            browser = stack.enter_context(chromium())
            tabs = Tabs(browser or sys.exit("Install Chromium, or pass --no-browser."))
        evidence = Chaos(plan, postgres, tabs).run(keep_logs=folder)
    (folder / "evidence.json").write_text(json.dumps(evidence))
    for name, value in {"seconds": round(time.monotonic() - began), **figures(evidence)}.items():
        print(f"  {name:<44}{value}")
    findings = check(evidence)
    for promise, found in findings.items():
        print(f"  {'BROKEN' if found else 'ok':<8}{promise}{f' ({len(found)})' if found else ''}")
        for finding in found[:5]:
            print(f"            {finding}")
    return not any(findings.values())


if __name__ == "__main__":
    sys.exit(main())
