import io

import pytest
from django.core.management import call_command

from reviewhub.audit import trail
from reviewhub.runtime.basics.actors import Actor

PERSON = Actor("person", "1", "zoë")


def write(action="request.allowed", actor=PERSON, **fields):
    with trail.action():
        trail.record(actor, action, **fields)
    return trail.head().seq


def audit(*arguments):
    """What `manage.py audit` prints."""
    output = io.StringIO()
    call_command("audit", *map(str, arguments), stdout=output)
    return output.getvalue()


@pytest.fixture
def five_events(db):
    for number in range(1, 6):
        write(team="default", subject=f"request:{number}", detail={"reason": f"café {number}"})


@pytest.fixture
def anchor(five_events, tmp_path):
    path = tmp_path / "anchor.txt"
    path.write_text(audit("head"))
    return path
