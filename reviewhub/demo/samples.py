"""The made-up files that the demo puts in the workspace."""

import json


def _config(**settings: object) -> str:
    return json.dumps(settings, indent=2) + "\n"


FILES = {
    "services/checkout.json": _config(
        version="2.14.0", replicas=2, timeout_ms=800, pool_size=10, log_level="info"
    ),
    "services/search.json": _config(
        version="5.3.1", replicas=4, timeout_ms=1500, cache_seconds=60, log_level="info"
    ),
    "services/billing.json": _config(
        version="1.9.4", replicas=2, timeout_ms=3000, retries=3, log_level="warning"
    ),
    "logs/checkout.log": (
        "09:12:03 INFO  order 5521 placed in 212 ms\n"
        "09:14:40 WARN  connection pool at 10 of 10\n"
        "09:14:41 ERROR order 5522 timed out waiting for a connection\n"
        "09:14:44 ERROR order 5523 timed out waiting for a connection\n"
        "09:15:02 INFO  order 5524 placed in 790 ms\n"
    ),
    "logs/search.log": "09:10:00 INFO  index refreshed\n09:20:00 INFO  index refreshed\n",
    "tmp/old-export.csv": "order,total\n4101,38.50\n4102,112.00\n4103,9.99\n",
    "tmp/debug-dump.txt": "Heap summary from a test run. Safe to remove.\n",
    "library/caching.md": (
        "# Caching\n\nCaching product pages for a minute halved the load on search. "
        "Prices were stale for up to that minute, and support heard about it twice.\n"
    ),
    "library/capacity.md": (
        "# Capacity\n\nTraffic doubles between nine and ten each morning. "
        "Checkout runs on two replicas all day, and both are near their limit in that hour.\n"
    ),
    "library/connections.md": (
        "# Connections\n\nEach checkout replica holds ten database connections. "
        "At the peak, orders queue for one and time out. The database could take eighty.\n"
    ),
    "library/costs.md": (
        "# Costs\n\nSearch is the largest line on the bill, and idles at night. "
        "One more checkout replica would add about three per cent.\n"
    ),
    "library/releases.md": (
        "# Releases\n\nThree of the last five incidents began within an hour of a release. "
        "All three were config changes that nobody else had read.\n"
    ),
    "library/retries.md": (
        "# Retries\n\nThe mobile app retries a failed order at once, three times. "
        "During a slowdown this quadruples the load on checkout.\n"
    ),
}
