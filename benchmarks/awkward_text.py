"""A transcript of awkward Markdown or characters, over one of as much ordinary Markdown"""

import json
from functools import partial

from benchmarks.browsing import Reviewer, compared, running
from benchmarks.workload import prose

SIZE = 6000
TEXTS = {
    "A wide, sparse table": "|a" * 250 + "\n" + "|-" * 250 + "\n" + "a\n" * 2500,
    "Open brackets": "[" * SIZE,
    "Open pictures": "![" * (SIZE // 2),
    "Nested emphasis": "*a " * 1000 + "b" + " a*" * 1000,
    "Nested quotes": (">" * 98 + "a\n") * 60,
    "Reference links": f"[a]: http://example.com/{'a' * 3000}\n\n" + "[a]" * 1000,
    "Hidden characters": "\u200b" * SIZE,
    "Combining characters": "a" + "\u0301" * SIZE,
}


def measure(server, rounds):
    ordinary = "".join(f"## Part {n}\n\n- **Note:** {prose()[:270]} `code`\n\n" for n in range(20))
    with running(server) as hub:
        person = Reviewer(hub, "ann")
        for turns, heading in ((1, "One reply of 6 KB"), (30, "Thirty of them")):
            yield heading
            usual = _transcript(person, ordinary, turns)
            for label, text in TEXTS.items():
                yield f"  {label:<50}{compared(rounds, usual, _transcript(person, text, turns))}"


def _transcript(person, text, turns):
    thread = person.api.start("parrot", json.dumps({"text": text, "turns": turns}))
    person.api.wait_for_status(thread)
    return partial(person.get, f"/threads/{thread}/")
