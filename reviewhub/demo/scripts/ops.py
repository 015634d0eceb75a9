"""What the scripted model does as the `ops` agent."""

import re
from typing import Any

from reviewhub.demo.scripts.play import Result, Script, call, say

SUGGESTIONS = [
    "Investigate the checkout errors",
    "Scale search to 6 replicas",
    "Clean up the tmp folder",
    "Run `du -sh *`",
]
PATH = r"[\w./-]*[\w-]*\.[A-Za-z]\w*|[\w.-]*(?:/[\w.-]+)+"
ADDRESS = r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+"


def script(request: str) -> Script:
    words = request.lower()

    def mentions(pattern: str) -> bool:
        return bool(re.search(rf"\b(?:{pattern})", words))

    quoted = re.search(r"`([^`]+)`", request)
    if command := quoted or re.match(r"(?i)\s*(?:please )?(?:run|execute):? (.+)", request):
        return (yield from _run(command[1]))
    if mentions("investigat|incident|outage|slow|errors|fix|why"):
        return (yield from _investigate(_service(words)))
    if mentions("e?-?mail|notify|send") or re.search(ADDRESS, request):
        return (yield from _mail(request))
    if mentions("delete|remove|clean|tidy|rm "):
        return (yield from _delete(re.findall(PATH, request), "logs" if "log" in words else "tmp"))
    if mentions("scale|set |change|raise|increase|lower|reduce|push|deploy|update|bump|roll"):
        return (yield from _push(_service(words), words))
    if mentions("disk|space"):
        return (yield from _run("du -sh *"))
    if paths := re.findall(PATH, request):
        return (yield from _show("read_file", path=paths[0]))
    if mentions("logs?\\b"):
        return (yield from _show("read_file", path=f"logs/{_service(words)}.log"))
    if mentions("config|settings|checkout|search|billing"):
        return (yield from _show("read_config", service=_service(words)))
    if mentions("list|files|ls\\b|services|workspace"):
        return (yield from _show("list_files"))
    (choice,) = yield say(
        "I am a script, not Claude, so I know only a few jobs.",
        call("ask_user", question="What shall I do?", mode="single", options=SUGGESTIONS),
    )
    chosen = [suggestion for suggestion in SUGGESTIONS if suggestion in choice.text]
    if choice.failed or not chosen:
        return "Then I will leave everything as it is."
    return (yield from script(chosen[0]))


def _service(words: str) -> str:
    known = re.search(r"checkout|search|billing", words)
    named = re.search(r"\b(?:scale|deploy) (?!to\b|the\b|up\b|it\b)([a-z][\w-]*)", words)
    return known[0] if known else named[1] if named else "checkout"


def _report(*results: Result) -> str:
    lines = [f"Not done: {result.text}" if result.failed else result.text for result in results]
    if any(result.failed for result in results):
        lines.append("I will not try another way. Tell me if you want something else.")
    return "\n\n".join(lines)


def _quoted(result: Result) -> str:
    if result.failed:
        return _report(result)
    return "Here it is:\n\n" + "\n".join(f"    {line}" for line in result.text.splitlines())


def _show(tool: str, **arguments: str) -> Script:
    (result,) = yield say("This only reads, so it needs no approval.", call(tool, **arguments))
    return _quoted(result)


def _run(command: str) -> Script:
    (result,) = yield say("I need the shell for this.", call("run_command", command=command))
    return _quoted(result)


def _mail(request: str) -> Script:
    address = re.search(ADDRESS, request)
    news = re.search(r"\b(?:that|saying|about) (.+)", request, re.DOTALL)
    body = news[1][0].upper() + news[1][1:] if news else request
    to = address[0] if address else "oncall@example.com"
    (result,) = yield say(
        f"I have drafted the message to {to}.",
        call("send_email", to=to, subject="A note from ops", body=body),
    )
    return _report(result)


def _delete(paths: list[str], folder: str) -> Script:
    if not paths:
        (listed,) = yield say(f"First, what is in {folder}/?", call("list_files", path=folder))
        paths = listed.data() or []
        if not paths:
            return _report(listed) if listed.failed else f"There is nothing in {folder}/."
    results = yield say(
        "You asked for these files to go. Each deletion is reviewed on its own.",
        *(call("delete_file", path=path) for path in paths[:5]),
    )
    return _report(*results)


def _changes(words: str, config: dict[str, Any]) -> dict[str, Any]:
    if version := re.search(r"\d+\.\d+(?:\.\d+)?", words):
        return {"version": version[0]}
    if level := re.search(r"\b(debug|info|warning|error)\b", words):
        return {"log_level": level[0]}
    numeric = [key for key, value in config.items() if type(value) is int]
    named = [key for key in numeric if key.split("_")[0].rstrip("s") in words]
    patch = re.fullmatch(r"(.*\.)(\d+)", str(config.get("version")))
    if patch and not named and "deploy" in words:
        return {"version": f"{patch[1]}{int(patch[2]) + 1}"}
    key = named[0] if named else "replicas"
    if numbers := re.findall(r"\d{1,9}", words):
        return {key: int(numbers[-1])}
    now = config[key] if key in numeric else 1
    return {key: max(now // 2, 1) if re.search("lower|reduce|down", words) else now * 2}


def _push(service: str, words: str) -> Script:
    (read,) = yield say(
        f"I'll read {service}'s config first.", call("read_config", service=service)
    )
    config = read.data()
    if read.failed or not isinstance(config, dict):
        return _report(read)
    changes = _changes(words, config)
    ((key, value),) = changes.items()
    if config.get(key) == value:
        return f"{service} already has {key} at {value}, so there is nothing to push."
    (pushed,) = yield say(
        f"{service} has {key} at {config.get(key)}. Your request takes it to {value}.",
        call("push_config", service=service, changes=changes),
    )
    return _report(pushed)


def _investigate(service: str) -> Script:
    log, read = yield say(
        f"I'll start with the log and the config of {service}.",
        call("read_file", path=f"logs/{service}.log"),
        call("read_config", service=service),
    )
    if log.failed or read.failed:
        return _report(log if log.failed else read)
    errors, size = log.text.count("waiting for a connection"), (read.data() or {}).get("pool_size")
    if not errors or not isinstance(size, int):
        return f"I see nothing wrong in the log of {service}, so I changed nothing."
    (pushed,) = yield say(
        f"{errors} orders timed out waiting for a database connection while the pool was full. "
        f"Doubling the pool from {size} to {size * 2} should clear that.",
        call("push_config", service=service, changes={"pool_size": size * 2}),
    )
    if pushed.failed:
        return _report(pushed)
    (sent,) = yield say(
        "The change is in. Whoever is on call should know about it.",
        call(
            "send_email",
            to="oncall@example.com",
            subject=f"Config change on {service}",
            body=f"{errors} orders timed out waiting for a connection.\n\n{pushed.text}",
        ),
    )
    return _report(pushed, sent)
