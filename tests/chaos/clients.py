"""Programs that run outside the hub: an agent that asks it, and a client of its toolbox.

Each does what its protocol says after an outage, which is to send the very same request again.
"""

import random
import time
from functools import partial

import httpx
from agentapprovalprotocol import AAPError, Client, ConflictError

from tests.chaos.world import invoices_of, payments
from tests.support.toolbox import call_tool

_WAIT = 20  # seconds for which the hub may keep a request open


class Abandoned(Exception):
    """The run has ended before this session did."""


class Program:
    def __init__(self, hub, name, ended):
        self.hub, self.ended = hub, ended
        self.token = hub.add_user(name, "program").token
        self.server_errors = 0
        self.http = httpx.Client(
            limits=httpx.Limits(max_keepalive_connections=0),  # servers here get restarted
            timeout=3 * _WAIT,
            trust_env=False,
            verify=False,  # plain HTTP on loopback: loading certificates would only cost time
            event_hooks={"response": [self._count_errors]},
        )

    def _count_errors(self, response):
        self.server_errors += response.status_code == 500

    def until_answered(self, send):
        """Call `send` with one web process or another, until it returns something."""
        while (answer := send(random.choice(self.hub.webs))) is None:
            if self.ended.wait(0.3):
                raise Abandoned
        return answer


class OutsideAgent(Program):
    """Pays by itself, once the protocol's SDK has consumed an approval."""

    def __init__(self, hub, ended):
        super().__init__(hub, "outsider", ended)

    def run(self, session):
        for number, payment in enumerate(payments(invoices_of(session))):
            body = {"tool": "pay", "arguments": payment, "timeout": "1h"}
            body["context"] = {"session_id": session}
            request = self._sdk("create", body, payment["ref"])
            while request.status == "pending":
                if self.ended.is_set():
                    raise Abandoned
                request = self._sdk("get", request.id, wait=_WAIT)
            if request.status == "approved":
                time.sleep(random.uniform(0, self.hub.world.dawdle))  # the policy may change now
                self._pay(request.id, payment, "first")
                if number == 0:  # as a second copy of the agent would
                    self._pay(request.id, payment, "second")

    def _pay(self, id, payment, attempt):
        self.hub.world.note("nearing", ref=payment["ref"])
        try:
            self._sdk("consume", id, attempt)
        except ConflictError:
            return
        self.hub.world.act("pay", **payment)
        self._sdk("report_outcome", id, "succeeded")

    def _sdk(self, operation, *arguments, **options):
        def send(web):
            client = Client(f"{web.url}/api/aap", self.token, http=self.http, retry_budget=0)
            try:
                return getattr(client, operation)(*arguments, **options)
            except AAPError as error:
                if "could not be reached" not in str(error):
                    raise
                return None

        return self.until_answered(send)


class ToolboxClient(Program):
    """Has the hub make its calls, one after another."""

    def __init__(self, hub, ended):
        super().__init__(hub, "cashier", ended)
        self.told = {}  # the text of each call's result

    def run(self, session):
        calls = [("send_email", {"ref": f"{session}-email"})]
        calls += [("pay", each) for each in payments(invoices_of(session))]
        for id, (tool, arguments) in enumerate(calls):
            send = partial(self._send, session, id, tool, arguments)
            self.told[arguments["ref"]] = self.until_answered(send)

    def _send(self, session, id, tool, arguments, web):
        url = f"{web.url}/mcp/till?wait={_WAIT}"
        try:
            return call_tool(self.http, url, self.token, session, id, tool, arguments)
        except httpx.TransportError:
            return None
