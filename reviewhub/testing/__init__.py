"""Run an agent in memory, on the hub's own runtime and gate, with a scripted model.

t = run(ops, "deploy", model=[call("push_config", service="api", change="..."), "done"])
t.pending[0].allow_once()
assert t.status == "done"
"""

from reviewhub.refusals import Refusal
from reviewhub.testing._script import call
from reviewhub.testing._thread import run

__all__ = ["Refusal", "call", "run"]
