"""What making a stored hub and opening one have in common."""

import io
from datetime import UTC, datetime
from pathlib import Path

from django.core.management import call_command

from tests.support.anthropic_server import think, use

HUBS = Path(__file__).with_name("hubs")
AGENTS = {file.name: file.read_text("utf-8") for file in HUBS.with_name("agents").glob("*.py")}
FAR_OFF = datetime(2999, 1, 1, tzinfo=UTC)
SECRET = "open-sesame-1234"

# The model's turns, by the thread's input.
TURNS = {
    "paid": [
        [think("Look first."), use("balance", of="ada")],
        use("pay", to="ada", amount=40),
        "Paid.",
    ],
    "granted": [
        use("pay", to="bo", amount=20),
        use("ask_user", question="More?", options=["yes", "no"]),
        [
            use("pay", to="bo", amount=30),
            use("pay", to="cy", amount=5),
            use("pay", to="nobody", amount=50),
        ],
        "All paid.",
    ],
    "secret": [use("sign_in", password=SECRET), "Signed in."],
    "large": [use("pay", to="di", amount=5000), "Paid."],
    "keyed": [
        use("order", item="ink"),
        use("ask_user", question="Again?"),
        use("order", item="ink"),
        "Ordered.",
    ],
    "unknown": [use("fax", text="hello"), "Sent."],
    "decided": [use("pay", to="ed", amount=70), "Paid."],
    "Suggest a title.": ["A title"],
    # Those of the team `annex`.
    "forgotten": [use("refund", order="old", amount=1), "Refused."],
    "locked": [use("unlock"), "Unlocked."],
    "photo": [use("terms"), use("refund", order="kettle", amount=39), "Refunded."],
    "routed": [use("refund", order="gold", amount=500), "Refunded."],
    "scoped": [
        use("refund", order="mug", amount=3),
        use("refund", order="jug", amount=4),
        use("refund", order="mug", amount=5),
        "Refunded.",
    ],
    "dropped": [use("refund", order="never", amount=1)],
    "chat": ["Hello.", "Noted."],
}


def model(request):
    first, *rest = request["messages"]
    said = first["content"] if isinstance(first["content"], str) else first["content"][0]["text"]
    return TURNS[said][sum(message["role"] == "assistant" for message in rest)]


def command(*arguments):
    """For `Hub.call`, which is quicker than a process for each command."""
    output = io.StringIO()
    call_command(*map(str, arguments), stdout=output)
    return output.getvalue()
