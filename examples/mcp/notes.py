"""Keeps notes through an MCP server."""

import sys
import tempfile
from pathlib import Path

from reviewhub import Agent
from reviewhub.integrations.mcp import mcp_tools

SERVER = Path(__file__).parent / "server" / "notes_server.py"


def notes_agent(folder: Path | str) -> Agent:
    # We wrote this server, so its word that read_notes only reads is believed.
    tools = mcp_tools([sys.executable, SERVER, folder], trusted=True)
    return Agent("notes", instructions="Keep the user's notes. Read before you write.", tools=tools)


if __name__ == "__main__":  # a run in memory on a scripted model, with no hub and no key
    from reviewhub.testing import call, run

    with tempfile.TemporaryDirectory() as scratch:
        turns = [call("write_note", title="Lunch", text="At one."), call("read_notes"), "Noted."]
        thread = run(notes_agent(scratch), "Note that lunch is at one.", model=turns)
        print("Waiting:", thread.pending[0])
        thread.pending[0].allow_once()
        print("Read without asking:", thread.state["messages"][-2]["content"][0]["content"])
else:  # loaded by the hub
    from django.conf import settings

    notes = notes_agent(Path(settings.REVIEWHUB_HOME, "notes"))
