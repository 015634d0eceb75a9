"""Peak memory to export and verify 1,000,000 events, over that for 10,000"""

import time

import httpx2

from benchmarks import history, memory
from benchmarks.report import target
from tests.dashboard.seeds import session_for

FLAT = 1.1


def command(hub, *arguments):
    process = hub.spawn(f"audit{time.time_ns()}", "manage.py", "audit", *arguments)
    most = 0
    # Polled, because the peak that `wait` reports starts from the size of the parent.
    while process.running:
        most = max(most, memory.peak(process.pid))
        time.sleep(0.02)
    assert process.child.returncode == 0, process.output
    return most, process.output


def export(hub):
    return command(hub, "export", "--output", hub.folder / "trail.jsonl")[0]


def verify(hub, *file):
    most, said = command(hub, "verify", *file)
    assert f"The trail is intact: {history.size(hub)[1]:,} events." in said, said
    return most


def verify_export(hub):
    try:
        return verify(hub, hub.folder / "trail.jsonl")
    finally:
        (hub.folder / "trail.jsonl").unlink()


def download(hub):
    """The peak of a fresh web process. Its client stalls at first, as a slow one would."""
    hub.add_user("root", "admin", "platform", is_superuser=True)
    cookies = {"reviewhub_session": hub.call(session_for, "root")}
    address = f"{hub.start(runners=0).url}/audit/export/?format=csv"
    try:
        with httpx2.stream("GET", address, cookies=cookies, timeout=60, trust_env=False) as reply:
            time.sleep(3)
            rows = sum(chunk.count(b"\n") for chunk in reply.raise_for_status().iter_bytes())
        assert rows == 1 + history.size(hub)[1]
        return memory.peak(hub.web.pid)
    finally:
        hub.stop()


def measure(server, rounds):
    small, large = history.hubs(server)
    for label, job in (
        ("audit export, as JSON Lines", export),
        ("audit verify, of that file", verify_export),
        ("audit verify, of the database", verify),
        ("The web process, for a download as CSV", download),
    ):
        less, began = job(small), time.perf_counter()
        more = job(large)
        took = f"({less:.0f} and {more:.0f} MB; {time.perf_counter() - began:.0f} s)"
        yield f"{target(label, more / less, at_most=FLAT)} {took}"
