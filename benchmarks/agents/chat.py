from typing import TypedDict

from reviewhub import START, Agent, Context, Graph, llm, wait_for


class State(TypedDict):
    reply: str


def reply(state: State, ctx: Context) -> State:
    wait_for("speak")
    return {"reply": llm(ctx.context["name"])}


chat = Graph("chat", State).add_node("reply", reply).add_edge(START, "reply")
chat.add_edge("reply", "reply")
greeter = Agent("greeter", instructions="Greet.")
