"""The hub's users in a chaos run. They note what they sent and what they were told."""

import os
import random
import time

import httpx2

PAYMENTS_A_THREAD = 4
UNFINISHED = ("waiting", "queued", "running")


class Person:
    """Uses whichever web process comes to hand, as behind a load balancer."""

    def __init__(self, hub, name, seed):
        self.hub, self.name = hub, name
        token = hub.add_user(name).token
        self.apis = [hub.api(token, web) for web in hub.webs]
        self.random = random.Random(f"{seed} {name}")
        self.server_errors = 0
        self._shunned = {}

    def send(self, method, path, body=None, **params):
        """The status and body of the reply, or None twice if there was none."""
        answering = [api for api in self.apis if self._shunned.get(api, 0) < time.monotonic()]
        api = self.random.choice(answering or self.apis)
        try:
            reply = api.request(method, path, json=body, params=params or None, timeout=3)
        except httpx2.TransportError:
            self._shunned[api] = time.monotonic() + 1
            return None, None
        self.server_errors += reply.status_code == 500
        return reply.status_code, reply.json() if reply.is_success else None

    def list(self, path, status):
        _, page = self.send("GET", path, status=status, limit=100)
        return page and page["items"]


class Requester(Person):
    """Keeps some threads under way, and now and then cancels one."""

    def __init__(self, hub, plan):
        super().__init__(hub, "requester", plan.seed)
        self.plan = plan
        self.started = {}
        self.cancels = []
        self._doomed = {}
        self._fate = random.Random(f"{plan.seed} cancels")

    def work(self, over):
        while not over.wait(2 * self.plan.dawdle):
            lists = [self.list("/threads", status) for status in UNFINISHED]
            if None in lists:
                continue
            for thread in lists[-1]:  # a cancel has most to go wrong while its thread is running
                if self._doomed.pop(thread["id"], False):
                    status, _ = self.send("POST", f"/threads/{thread['id']}/cancel")
                    self.cancels.append({"thread": thread["id"], "status": status})
            for _ in range(self.plan.at_once - sum(map(len, lists))):
                self._start(over)

    def _start(self, over):
        id = f"t{len(self.started)}"
        invoices, email = [f"{id}-{n}" for n in range(PAYMENTS_A_THREAD)], f"{id}-email"
        body = {"agent": "clerk", "input": id}
        if len(self.started) % 2:
            body = {"agent": "batch", "input": {"email": email, "invoices": invoices}}
        while not over.is_set():
            if self.send("POST", "/threads", {**body, "id": id})[0] in (200, 201):
                self.started[id] = [email, *invoices]
                self._doomed[id] = self._fate.random() < self.plan.cancel_rate
                return
            over.wait(0.1)


class Reviewer(Person):
    """Works from the top of the same inbox as the others, so they often race for a card."""

    def __init__(self, hub, name, seed):
        super().__init__(hub, name, seed)
        self.clicks = []
        self.seen = set()

    def work(self, over):
        while not over.wait(0.1):
            top = (self.list("/requests", "pending") or [])[:20]
            for request in self.random.sample(top, min(len(top), 6)):
                if request["kind"] == "approval":
                    self.seen.add(request["id"])
                    self._click(request, self._opinion(request["arguments"]))
                else:
                    self._click(request, self._finding(request["arguments"]["ref"]))

    def _opinion(self, arguments):
        luck = self.random.random()
        if luck < 0.2:
            return {"decision": "deny", "reason": "Not this one."}
        if luck < 0.3:
            edited = {**arguments, "amount": self.random.randrange(1, 100)}
            return {"decision": "allow_once", "arguments": edited}
        return {"decision": "allow_once"}

    def _finding(self, ref):
        """Look into an unknown outcome. It is run again only if it never can have its effect."""
        entered = [note["pid"] for note in self.hub.notes() if note["ref"] == ref]
        all_dead = entered and not any(map(_exists, entered))
        if self.hub.effects(ref):
            return {"decision": "answer", "answer": "It did go out."}
        return {"decision": "allow_once" if all_dead else "deny"}

    def _click(self, request, body):
        click = {"who": self.name, "request": request["id"], "shown": request["arguments"], **body}
        click["at"] = time.time()
        click["status"], _ = self.send("POST", f"/requests/{request['id']}/decision", body)
        self.clicks.append(click)


def _exists(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True
