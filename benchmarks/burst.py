"""2,000 starts at once on SQLite, over HTTP"""

import asyncio
import json
import resource
import time

from benchmarks import stalls
from benchmarks.report import figure, ratio, target

STARTS = 2000
QUIET_STARTS = 200
BODY = json.dumps({"agent": "bench", "input": stalls.NO_CALLS})


async def post(hub):
    """Whether it was accepted. On a bare socket, since a client's pool would be the slow part."""
    head = f"Host: 127.0.0.1\r\nAuthorization: Bearer {hub.flood.token}\r\nConnection: close"
    request = (
        f"POST /api/v1/threads HTTP/1.1\r\n{head}\r\nContent-Length: {len(BODY)}\r\n\r\n{BODY}"
    )
    try:
        reader, writer = await asyncio.open_connection("127.0.0.1", hub.port)
        writer.write(request.encode())
        reply = await reader.read()
        writer.close()
    except OSError:
        return False
    return reply.startswith(b"HTTP/1.1 201")


async def one_by_one(hub):
    return [await post(hub) for _ in range(QUIET_STARTS)]


async def at_once(hub):
    """Also times another team's threads meanwhile."""
    burst, cycles = asyncio.gather(*(post(hub) for _ in range(STARTS))), []
    while not burst.done():
        await asyncio.wait([burst], timeout=2)
        cycles.append(await asyncio.to_thread(hub.call, stalls.time_cycle))
    return burst.result(), cycles


def measure(server, rounds):
    """One round, since it takes a minute."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * STARTS), hard))
    with stalls.two_teams("sqlite", webs=1) as hub:
        quiet_cycles = [hub.call(stalls.time_cycle) for _ in range(4 * rounds)]
        began = time.monotonic()
        assert all(asyncio.run(one_by_one(hub)))
        hub.call(stalls.wait_for_flood, QUIET_STARTS, status="done")
        quiet_rate = QUIET_STARTS / (time.monotonic() - began)

        began = time.monotonic()
        accepted, cycles = asyncio.run(at_once(hub))
        kept_up = hub.call(stalls.count_flood, status="done") - QUIET_STARTS
        hub.call(stalls.wait_for_flood, QUIET_STARTS + sum(accepted), status="done")
        rate = sum(accepted) / (time.monotonic() - began)
    yield target("Starts refused", accepted.count(False), at_most=0)
    yield figure("Threads finished by the time of the last reply", [kept_up], "")
    yield figure("Threads finished, when started one by one", [quiet_rate], "a sec")
    yield figure("When started at once", [rate], "a sec")
    yield ratio("At once over one by one", [rate], [quiet_rate], at_least=0.5)
    yield figure("Another team's start, allow, finish, quiet", quiet_cycles, "ms")
    yield figure("During the burst", cycles, "ms")
    yield ratio("During the burst over quiet", cycles, quiet_cycles, at_most=10)
