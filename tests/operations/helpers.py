import re

# Each run of the tool leaves a line in a file beside the agents folder, outside any database.
PAYER = """
    from pathlib import Path
    from typing import TypedDict

    from reviewhub import END, START, Graph, tool

    class State(TypedDict):
        to: str
        receipt: str

    @tool
    def pay(to: str) -> str:
        "Pay someone."
        with (Path(__file__).parent.parent / "paid").open("a") as effects:
            effects.write(ascii(to) + "\\n")
        return "paid"

    payer = Graph("payer", State)
    payer.add_node("pay", lambda state: {"receipt": pay(to=state["to"])})
    payer.add_edge(START, "pay")
    payer.add_edge("pay", END)
"""
AGENTS = {"payer.py": PAYER}


def payments(hub):
    file = hub.folder / "paid"
    return file.read_text().splitlines() if file.exists() else []


def printed_password(output):
    return re.search(r"Password: (\S+)", output)[1]


def sign_in(http, name, password):
    """Sign an httpx client in through the form, and return the response to the POST."""
    http.get("/accounts/login/")
    form = {
        "username": name,
        "password": password,
        "csrfmiddlewaretoken": http.cookies["csrftoken"],
    }
    origin = str(http.base_url).rstrip("/")
    return http.post("/accounts/login/", data=form, headers={"Origin": origin})
