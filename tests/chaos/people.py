"""The hub's users in a chaos run. They note what they sent and what they were told."""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2

from tests.chaos.world import invoices_of

UNFINISHED = ("waiting", "queued", "running")


class Person:
    """Uses whichever web process comes to hand, as behind a load balancer."""

    def __init__(self, hub, name, seed, **fields):
        account = hub.add_user(name, **fields)
        self.hub, self.name, self.password = hub, name, account.password
        self.apis = [hub.api(account.token, web) for web in hub.webs]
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
        return reply.status_code, reply.json() if reply.status_code in (200, 201) else None

    def list(self, path, **params):
        _, page = self.send("GET", path, **params)
        return page and page["items"]


class Requester(Person):
    """Keeps sessions of every kind under way, and now and then cancels a thread.

    `programs` has the one that runs each kind of session that is not a thread of the hub.
    """

    def __init__(self, hub, plan, programs):
        super().__init__(hub, "requester", plan.seed)
        self.plan, self.programs = plan, programs
        self.started = {}
        self.cancels = []
        self.elsewhere = {}  # the future of each program's session, until it has ended well
        self._pool = ThreadPoolExecutor(plan.at_once)
        self._doomed = {}
        self._fate = random.Random(f"{plan.seed} cancels")

    def work(self, over):
        while not over.wait(2 * self.plan.dawdle):
            own = {"starter": self.name, "state": False}
            lists = [self.list("/threads", status=status, **own) for status in UNFINISHED]
            if None in lists:
                continue
            for thread in lists[-1]:  # a cancel has most to go wrong while its thread is running
                if self._doomed.pop(thread["id"], False):
                    status, _ = self.send("POST", f"/threads/{thread['id']}/cancel")
                    self.cancels.append({"thread": thread["id"], "status": status})
            under_way = sum(map(len, lists)) + len(self.still_elsewhere())
            for _ in range(self.plan.at_once - under_way):
                self._start(over)

    def still_elsewhere(self):
        """The programs' sessions that are under way. Raises the error of any that has failed."""
        for id, session in list(self.elsewhere.items()):
            if session.done():
                self.elsewhere.pop(id).result()
        return set(self.elsewhere)

    def _start(self, over):
        id = f"t{len(self.started)}"
        kind = self.plan.kinds[len(self.started) % len(self.plan.kinds)]
        if kind in self.programs:
            self.elsewhere[id] = self._pool.submit(self.programs[kind].run, id)
        elif not self._start_thread(id, kind, over):
            return
        emails = [] if kind == "outside" else [f"{id}-email"]
        self.started[id] = {"kind": kind, "refs": emails + invoices_of(id)}

    def _start_thread(self, id, kind, over):
        batch = {"email": f"{id}-email", "invoices": invoices_of(id)}
        agent, input = {
            "agent": ("clerk", id),
            "graph": ("batch", batch),
            "parallel": ("crowd", batch),
            "hosted": ("hosted", id),
        }[kind]
        while not over.is_set():
            status, _ = self.send("POST", "/threads", {"agent": agent, "input": input, "id": id})
            assert status in (None, 200, 201, 500, 503), f"Starting {agent} got a {status}."
            if status in (200, 201):
                self._doomed[id] = self._fate.random() < self.plan.cancel_rate
                return True
            over.wait(0.1)
        return False


class Reviewer(Person):
    """Works from the top of the same inbox as the others, so they often race for a card."""

    def __init__(self, hub, name, plan, second_tries):
        super().__init__(hub, name, plan.seed)
        self.grant_rate = plan.grant_rate
        self.second_tries = second_tries  # by ref, the card on which the team ran a call again
        self.clicks = []
        self.newly_seen = []  # the refs of approval cards, until the run has counted them

    def work(self, over):
        while not over.wait(0.25):
            top = self.list("/requests", status="pending", limit=20) or []
            for request in self.random.sample(top, min(len(top), 4)):
                if request["kind"] == "approval":
                    self.newly_seen.append(request["arguments"]["ref"])
                    self._click(request, self._opinion(request))
                else:
                    self._click(request, self._finding(request))

    def _opinion(self, request):
        luck = self.random.random()
        if luck < 0.2:
            return {"decision": "deny", "reason": "Not this one."}
        if luck < 0.3 and request["editable"]:
            edited = {**request["arguments"], "amount": self.random.randrange(1, 100)}
            return {"decision": "allow_once", "arguments": edited}
        if luck > 1 - self.grant_rate and "allow_session" in request["offers"]:
            return {"decision": "allow_session", "scope": "tool"}
        return {"decision": "allow_once"}

    def _finding(self, request):
        """Look into an unknown outcome. It is run again only if it never can have its effect."""
        ref = request["arguments"]["ref"]
        entered = [note["pid"] for note in self.hub.notes.about(ref, "entered")]
        all_dead = entered and not any(map(_exists, entered))
        if self.hub.effects(ref):
            return {"decision": "answer", "answer": "It did go out."}
        # Only once: the runner of a second try may be frozen, and yet to note that it has entered.
        if all_dead and self.second_tries.setdefault(ref, request["id"]) == request["id"]:
            return {"decision": "allow_once"}
        return {"decision": "deny"}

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
