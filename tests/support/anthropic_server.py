"""A strict stand-in for Anthropic's Messages API, on loopback, for the real SDK to call.

    with AnthropicServer([use("push_config", service="api"), overloaded(), "done"]) as server:
        Claude(api_key=KEY, base_url=server.url)    # or pass server.env to another process

The script is a list of answers, or a function from the request's body to an answer. An answer is
text, a block, a list of those, a `Turn` or a `Failure`. A request that the real API would refuse
gets a 400, uses up no answer and is noted in `server.refused`.

It also answers at the paths of Bedrock and Vertex, in their formats.

As a process of its own, which prints its address:

    python -m tests.support.anthropic_server package.module:function [PORT]
"""

import base64
import json
import pkgutil
import re
import select
import struct
import sys
import threading
import uuid
import zlib
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tests.support import anthropic_rules as rules

KEY = "dummy-key-for-tests"
DEFAULT = object()
_PATHS = {
    "anthropic": r"/v1/messages",
    "bedrock": r"/model/(?:\w+\.)?anthropic\.(?P<model>.+)/invoke-with-response-stream",
    "vertex": r"/projects/.+/publishers/anthropic/models/(?P<model>.+):streamRawPredict",
}


@dataclass
class Turn:
    """A streamed reply. A `fault` takes the place of the events from index `at` on.

    Faults: "end" (the body ends cleanly), "cut" (the connection drops), "stall" (nothing more
    until `server.release()`, then the rest), "garbage", or an error type for an `error` event.
    """

    content: object = ()
    stop_reason: object = DEFAULT
    fault: str | None = None
    at: int = -2
    explanation: str | None = None
    usage: dict = field(default_factory=dict)
    delay: float = 0.0  # seconds before the first event


@dataclass
class Failure:
    status: int
    type: str = "api_error"
    message: str = "Something went wrong."
    code: str | None = None
    headers: dict = field(default_factory=dict)


def use(name, /, **arguments):
    return {"type": "tool_use", "name": name, "input": arguments}


def raw_use(name, partial_json):
    return {"type": "tool_use", "name": name, "input": {}, "raw": partial_json}


def search(query, found="A page", *, id=None):
    """The two blocks of a web search, which the API runs itself."""
    id = id or f"srvtoolu_{uuid.uuid4().hex[:24]}"
    page = {"type": "web_search_result", "title": found, "url": "https://example.com/"}
    return [
        {"type": "server_tool_use", "id": id, "name": "web_search", "input": {"query": query}},
        {
            "type": "web_search_tool_result",
            "tool_use_id": id,
            "content": [page | {"encrypted_content": "c2VhbGVk"}],
        },
    ]


def think(text=""):
    return {"type": "thinking", "thinking": text}


def summary(text):
    block = {"type": "compaction", "content": text, "signature": rules.digest(text)}
    return Turn(block, "compaction")


def overloaded():
    return Failure(529, "overloaded_error", "Overloaded")


def rate_limited(retry_after=0):
    return Failure(429, "rate_limit_error", "Slow down.", headers={"retry-after": retry_after})


def spend_cap(code="enforced_spend_limit_reached"):
    return Failure(429, "rate_limit_error", "You have reached your usage limit.", code)


class AnthropicServer(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, script=(), *, port=0, record=True):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.env = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": self.url}
        self.record = record
        self.lock = threading.Lock()
        self.released = threading.Event()
        self.stalled = threading.Event()
        self.hung_up = threading.Event()  # a client closed a stream that was stalled
        self.reset(script)

    def reset(self, script=()):
        """Starts afresh with another script, so that tests can share a server."""
        self.release()
        self.script = script if callable(script) else list(script)
        self.requests = []  # the body of each accepted request
        self.refused = []  # why each of the others got a 400
        self.betas = []  # those of the last request
        self.window = rules.WINDOW
        self.cached = set()
        self.hung_up.clear()
        self.stalled.clear()

    def release(self):
        """Lets every stalled stream go on."""
        released, self.released = self.released, threading.Event()
        released.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.release()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # a client may be killed
            super().handle_error(request, client_address)

    def answer(self, body):
        with self.lock:
            if self.record:
                self.requests.append(body)
            if not callable(self.script):
                ran_out = Failure(400, "invalid_request_error", "The test's script has run out.")
                return self.script.pop(0) if self.script else ran_out
        return self.script(body)

    def input_usage(self, body):
        """Four characters to a token. A prefix is cached only if its bytes are the same."""
        prefix, read = json.dumps([body.get("tools"), body.get("system")]), 0
        for message in body["messages"]:
            prefix += json.dumps(message)
            read = len(prefix) // 4 if hash(prefix) in self.cached else read
        if "cache_control" not in body:
            return {"input_tokens": len(prefix) // 4, "cache_read_input_tokens": None}
        self.cached.add(hash(prefix))
        return {
            "input_tokens": 3,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": len(prefix) // 4 - read,
        }


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        length = int(self.headers["content-length"])
        data = self.rfile.read(length)
        if len(data) < length:  # the client was killed while it was sending
            self.close_connection = True
            return
        answer = self.refusal(data) or self.server.answer(self.body)
        if isinstance(answer, Failure):
            self.fail(answer)
        else:
            self.stream(answer if isinstance(answer, Turn) else Turn(answer))

    def refusal(self, data):
        path = unquote(self.path.split("?")[0])
        matches = ((name, re.fullmatch(pattern, path)) for name, pattern in _PATHS.items())
        self.platform, found = next((each for each in matches if each[1]), (None, None))
        if not found:
            return Failure(404, "not_found_error", "Not found")
        if self.headers["authorization"] != f"Bearer {KEY}" and self.headers["x-api-key"] != KEY:
            return Failure(401, "authentication_error", "Invalid API key.")
        try:
            self.body = json.loads(data)
            json.dumps(self.body, ensure_ascii=False, allow_nan=False).encode()
            betas = list(filter(None, self.headers.get("anthropic-beta", "").split(",")))
            if self.platform == "anthropic":
                rules.need(self.headers["anthropic-version"], "anthropic-version is required")
            else:
                rules.need(self.body.pop("anthropic_version"), "anthropic_version is required")
                betas += self.body.pop("anthropic_beta", [])
                self.body |= {"model": found["model"], "stream": True}
            self.server.betas = betas
            rules.check(self.body, betas, self.server.window)
            rules.need(self.body.get("stream"), "this server only streams")
        except (rules.Invalid, ValueError, TypeError, KeyError, AttributeError) as error:
            self.server.refused.append(str(error))
            return Failure(400, "invalid_request_error", str(error))
        if self.body["model"] not in rules.MODELS:
            return Failure(404, "not_found_error", f"model: {self.body['model']}")
        return None

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in {"request-id": "req_test", **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def fail(self, failure):
        error = {"type": failure.type, "message": failure.message}
        if failure.code:
            error["details"] = {"error_code": failure.code}
        data = json.dumps({"type": "error", "error": error}).encode()
        headers = {"content-type": "application/json", "content-length": len(data)}
        self.begin(failure.status, headers | failure.headers)
        self.wfile.write(data)

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def send(self, events):
        if events:
            self.chunk(b"".join(map(_aws_frame if self.platform == "bedrock" else _sse, events)))

    def stall(self, released):
        self.server.stalled.set()
        while not released.wait(0.02):
            if select.select([self.connection], [], [], 0)[0]:
                self.server.hung_up.set()
                released.wait()

    def stream(self, turn):
        released = self.server.released
        events = list(_events(turn, self.body, self.server.input_usage(self.body) | turn.usage))
        self.begin(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        if turn.delay:
            released.wait(turn.delay)
        self.send(events[: turn.at] if turn.fault else events)
        match turn.fault:
            case "cut":
                self.close_connection = True
                return
            case "stall":
                self.stall(released)
                self.send(events[turn.at :])
            case "garbage":
                self.chunk(b'event: message_delta\ndata: {"type": \n\n')
            case str(kind) if kind != "end":
                self.send([{"type": "error", "error": {"type": kind, "message": "Broke off."}}])
        self.chunk(b"")


def _sse(event):
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


def _aws_frame(event):
    """One message of the binary event stream that Bedrock sends."""
    if event["type"] == "error":
        headers = {":message-type": "exception", ":exception-type": event["error"]["type"]}
        payload = {"message": event["error"]["message"]}
    else:
        headers = {":message-type": "event", ":event-type": "chunk"}
        payload = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
    head = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name.encode(), 7, len(value)) + value.encode()
        for name, value in headers.items()
    )
    body = json.dumps(payload).encode()
    frame = struct.pack(">II", 16 + len(head) + len(body), len(head))
    frame += struct.pack(">I", zlib.crc32(frame)) + head + body
    return frame + struct.pack(">I", zlib.crc32(frame))


def _events(turn, body, usage):
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
    message |= {"model": body["model"], "content": [], "stop_reason": None}
    final = {"output_tokens": usage.get("output_tokens", 10)}
    if "compaction" in body:
        spent = {"type": "compaction", **usage, **final}
        usage, final = {"input_tokens": 0}, {"output_tokens": 0, "iterations": [spent]}
    yield {"type": "message_start", "message": message | {"usage": usage | {"output_tokens": 1}}}
    yield {"type": "ping"}
    content = turn.content if isinstance(turn.content, list | tuple) else [turn.content]
    before, reason = rules.flat(body["messages"]), "end_turn"
    for index, item in enumerate(content):
        block = {"type": "text", "text": item} if isinstance(item, str) else dict(item)
        if block["type"] == "tool_use":
            block.setdefault("id", f"toolu_{uuid.uuid4().hex[:24]}")
            reason = "tool_use"
        elif block["type"] == "thinking":
            block["signature"] = rules.thinking_signature(body, before, block["thinking"])
        start, deltas = _streamed(block)
        before.append(("assistant", block))
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": reason if turn.stop_reason is DEFAULT else turn.stop_reason}
    if turn.explanation:
        ending["stop_details"] = {"type": "refusal", "explanation": turn.explanation}
    yield {"type": "message_delta", "delta": ending, "usage": final}
    yield {"type": "message_stop"}


def _streamed(block):
    """The block as it starts, and the deltas that complete it."""

    def deltas(kind, name, text):
        size = max(8, len(text) // 20)
        return [{"type": kind, name: text[at : at + size]} for at in range(0, len(text), size)]

    match block["type"]:
        case "text":
            start = {"type": "text", "text": "", "citations": None}
            return start, deltas("text_delta", "text", block["text"])
        case "tool_use" | "server_tool_use":
            text = block.pop("raw", json.dumps(block["input"]) if block["input"] else "")
            return block | {"input": {}}, deltas("input_json_delta", "partial_json", text)
        case "thinking":
            signed = {"type": "signature_delta", "signature": block["signature"]}
            thoughts = deltas("thinking_delta", "thinking", block["thinking"])
            return block | {"thinking": "", "signature": ""}, [*thoughts, signed]
        case "compaction":
            whole = {"type": "compaction_delta", "content": block["content"]}
            return block | {"content": None}, [whole]
    return block, []


if __name__ == "__main__":
    # By its own name, so that the script's `Turn` and `Failure` are the classes the server knows.
    server_class = pkgutil.resolve_name("tests.support.anthropic_server:AnthropicServer")
    port = int(sys.argv[2]) if len(sys.argv) > 2 else 0
    standalone = server_class(pkgutil.resolve_name(sys.argv[1]), port=port, record=False)
    print(standalone.url, flush=True)
    standalone.serve_forever()
