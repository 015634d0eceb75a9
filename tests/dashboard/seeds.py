"""Ways to put cards before a team, in this process or through `hub.call`."""


def _user(name):
    from reviewhub.accounts.models import User

    return User.objects.get(username=name)


def start(name, *steps, agent="worker"):
    from reviewhub.runner.actions import start_thread

    return start_thread(_user(name), agent, {"steps": [list(step) for step in steps]}).public_id


def outside(name, tool="Bash", arguments=None, session="s-1", terms=None, **fields):
    """A request with no thread, as an outside agent's is. Returns its id."""
    from reviewhub.approvals.actions import raise_request
    from reviewhub.runtime.actors import Actor
    from reviewhub.runtime.gate import Ruling
    from reviewhub.runtime.records import Card, Terms
    from reviewhub.runtime.secrets import Secrets

    user = _user(name)
    fields = {"kind": "approval", "source": "gate", "offers": ("allow_once", "deny"), **fields}
    card = Card(tool=tool, arguments=arguments or {"command": "ls"}, **fields)
    ruling = terms and Ruling("ask", Actor("rule", "1", "Careful"), terms=Terms(**terms))
    place = {"team": user.memberships.get().team, "requester": user, "session": session}
    request = raise_request(user.actor, card, ruling, secrets=Secrets(), agent="coder", **place)
    return str(request.public_id)
