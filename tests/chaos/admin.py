"""An admin who changes rules and revokes grants while calls are in flight."""

import json
import time
from itertools import cycle

import httpx2

from tests.chaos.people import Person

# Each is about the payments of one amount, whoever makes them.
RULES = {"allow": 150, "deny": 200, "ask": 100}
# The ask rule outranks grants, so it is in force for the least time.
_ROUND = [{"allow", "deny"}, {"allow"}, {"deny"}, set(), {"allow", "deny", "ask"}, {"allow"}, set()]


class Admin(Person):
    def __init__(self, hub, plan):
        super().__init__(hub, "admin", plan.seed, is_superuser=True)
        self.plan = plan
        self.policies = [{"rules": {}, "sent": 0, "acknowledged": 0}]
        self.revocations = []
        self._round = cycle(_ROUND)
        self._cookies = self._sign_in()

    def change_rules(self, over):
        while not over.is_set():
            policy = {"rules": {effect: RULES[effect] for effect in next(self._round)}}
            policy["sent"] = time.time()
            self._insist(lambda policy=policy: self._import(policy["rules"]), "change the rules")
            self.policies.append({**policy, "acknowledged": time.time()})
            over.wait(self.plan.rules_last * self.random.uniform(0.2, 1.8))

    def revoke_grants(self, over):
        while not over.wait(self.plan.grants_last / 2):
            _, page = self.send("GET", "/grants")
            for grant in page["items"] if page else ():
                if self.random.random() < 0.5:
                    sent = time.time()
                    status, _ = self.send("DELETE", f"/grants/{grant['id']}")
                    acknowledged = time.time() if status == 204 else None
                    self.revocations.append(
                        {"grant": grant["id"], "sent": sent, "acknowledged": acknowledged}
                    )

    def _insist(self, attempt, what):
        deadline = time.monotonic() + 120
        while not attempt():
            assert time.monotonic() < deadline, f"The admin could not {what} for two minutes."
            time.sleep(0.3)

    def _import(self, rules):
        """Replace all rules, by the admin's page for a file. True if the hub says that it has."""
        entries = [
            {"name": effect, "effect": effect, "tool": "pay", "outside": True}
            | {"condition": f"args.amount == {amount}"}
            for effect, amount in rules.items()
        ]
        file = {"file": ("rules.yaml", json.dumps({"rules": entries}))}
        try:
            reply = self._post("/admin/approvals/rule/import/", self._cookies, file, prune="on")
        except httpx2.TransportError:
            return False
        self.server_errors += reply.status_code == 500
        assert reply.status_code in (302, 500, 503), reply.text
        return reply.headers.get("location") == "/admin/approvals/rule/"

    def _sign_in(self):
        cookies = {"csrftoken": "x" * 32}
        reply = self._post("/accounts/login/", cookies, username=self.name, password=self.password)
        assert reply.status_code == 302, reply.text
        return cookies | dict(reply.cookies)

    def _post(self, path, cookies, files=None, **form):
        # It outwaits a frozen web process, which could otherwise undo a later change as it wakes.
        with httpx2.Client(cookies=cookies, timeout=120, trust_env=False, verify=False) as browser:
            token = next(value for name, value in cookies.items() if "csrf" in name)
            form["csrfmiddlewaretoken"] = token
            return browser.post(
                self.random.choice(self.hub.webs).url + path, data=form, files=files
            )
