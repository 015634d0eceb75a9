"""What to paste into an MCP client, to give it a toolbox."""

import json
from dataclasses import dataclass

# Many clients give up on a call after a minute, whatever progress they are told of.
_WITHIN_A_MINUTE = "?wait=50"


@dataclass(frozen=True)
class Snippet:
    client: str
    file: str
    text: str


def snippets(name: str, address: str) -> list[Snippet]:
    url = address + _WITHIN_A_MINUTE

    def servers(**entry: object) -> str:
        return json.dumps({"mcpServers": {name: entry}}, indent=2)

    def bearer(variable: str) -> dict[str, str]:
        return {"Authorization": f"Bearer ${{{variable}}}"}

    codex = f'[mcp_servers."{name}"]\nurl = "{url}"\nbearer_token_env_var = "REVIEWHUB_TOKEN"'
    token = {"REVIEWHUB_TOKEN": "paste the token here"}
    return [
        Snippet(
            "Cursor", "~/.cursor/mcp.json", servers(url=url, headers=bearer("env:REVIEWHUB_TOKEN"))
        ),
        Snippet("Codex", "~/.codex/config.toml", codex),
        Snippet(
            "Claude Code",
            ".mcp.json",
            servers(type="http", url=url, headers=bearer("REVIEWHUB_TOKEN")),
        ),
        Snippet(
            "Claude Desktop, or any client that starts a command",
            "claude_desktop_config.json",
            servers(command="reviewhub", args=["mcp", url], env=token),
        ),
    ]
