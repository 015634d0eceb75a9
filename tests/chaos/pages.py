"""An inbox that stays open, and is never reloaded, through the faults of a chaos run."""

from contextlib import suppress

from tests.chaos.checker import fault_of_page
from tests.support.waiting import wait_until

# On a fast line a page reads its list three times a second, which would take a third of the run's
# processor time. A slow one also leaves more room for news to overtake a reading.
_LATENCY_MS = 3000
_READ_PAGE = """() => ({
  shown: [...document.querySelectorAll('.request[data-status=pending]')].map(row => row.dataset.id),
  count: Number(document.getElementById('pending-count').textContent),
})"""


class OpenInbox:
    def __init__(self, tabs, web, account):
        self.api = account.api
        self.page = tabs.open(web.url, account, reduced_motion="reduce")
        self._devtools = self.page.context.new_cdp_session(self.page)
        self._set_latency(_LATENCY_MS)

    def inspect(self):
        """What the page shows and what is truly pending, once they agree or 30 seconds are up."""
        look = {"url": self.page.url}

        def is_true():
            look["true"] = [request["id"] for request in self.api.pending()]
            look.update(self.page.evaluate(_READ_PAGE))
            return not fault_of_page(look)

        self._set_latency(0)
        with suppress(AssertionError):
            wait_until(is_true, timeout=30)
        self._set_latency(_LATENCY_MS)
        return look

    def close(self):
        self.page.close()

    def _set_latency(self, milliseconds):
        unlimited = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
        self._devtools.send("Network.enable")
        self._devtools.send(
            "Network.emulateNetworkConditions", {"latency": milliseconds, **unlimited}
        )
