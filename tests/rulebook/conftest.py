import uuid

import pytest

from reviewhub.approvals.actions import decide
from reviewhub.integrations.outside import actions
from reviewhub.integrations.outside.models import CLAUDE_CODE


@pytest.fixture
def happen(program, reviewer):
    """A call of Claude Code's in a new session, with a new project. True if it had a card."""

    def propose(tool, decision="allow_once", times=1, session=None, edited=None, **arguments):
        for _ in range(times):
            key = uuid.uuid4().hex
            sent = actions.Submission(
                *(CLAUDE_CODE, key, key, session or key, tool, arguments, 60),
                details={"cwd": f"/home/ann/{session or key}"},
                editable=True,
            )
            call, _ = actions.propose(program, sent)
            if call.request:
                decide(reviewer, call.request, decision, arguments=edited)
        return call.request is not None

    return propose
