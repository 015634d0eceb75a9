"""What the scripted model does as the `ops` agent."""

import re
from collections.abc import Callable
from functools import partial

from reviewhub.demo.scripts.config_changes import Unclear, change_in
from reviewhub.demo.scripts.play import Result, Script, call, say
from reviewhub.demo.scripts.reading import Reading

SUGGESTIONS = [
    "Investigate the checkout errors",
    "Scale search to 6 replicas",
    "Clean up the tmp folder",
    "Run `du -sh *`",
]
SERVICES = ["checkout", "search", "billing"]
MOST_DELETED = 5
PATH = r"[\w./-]*[\w-]*\.[A-Za-z]\w*|[\w.-]*(?:/[\w.-]+)+"
ADDRESS = r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
# The words of a request that only asks to look at something.
LOOKING = (
    "please can could would you i me we us our my want like need to let see show read open view "
    "display print look check tell get give list ls cat what what's which where how many much is "
    "are there do does has have say says it its s a the of for in at on about inside all full "
    "current currently now used using use usage left contents? config configuration settings logs? "
    "files? services? workspace disk space replicas? version timeout pool size level"
)


def script(request: str) -> Script:
    words = request.lower()
    mentions = partial(_mentions, words)

    quoted = re.search(r"`([^`]+)`", request)
    if command := quoted or re.match(r"(?i)\s*(?:please )?(?:run|execute):? (.+)", request):
        return (yield from _run(command[1]))
    # What is to be said in a message may hold any of the words below.
    if re.match(r"\s*(?:please )?(?:e?-?mail|notify|send)\b", words) or re.search(ADDRESS, request):
        return (yield from _mail(request))
    if negation := re.match(r"\s*(?:please )?(do not|don.t|never)\b", words):
        return _cannot(f"I cannot understand “{negation[1]}”")
    if mentions("investigat|why"):
        return (yield from _for_service(words, _investigate))
    if mentions("e?-?mail|notify|send"):
        return (yield from _mail(request))
    if mentions("delete|remove|clean|tidy|rm "):
        return (yield from _delete(request))
    if mentions("scale|set |change|raise|increase|lower|reduce|push|deploy|update|bump|roll"):
        return (yield from _for_service(words, lambda service: _push(service, words)))
    # Only now, because "Scale search to 6, it is slow" has said what to do about it.
    if mentions("incident|outage|slow|errors|fix"):
        return (yield from _for_service(words, _investigate))
    if look := _look_for(request):
        # Otherwise "Restart checkout" would be taken as a wish to see checkout's config.
        if unread := _besides_looking(request):
            return _cannot(f"I cannot understand “{unread}”")
        return (yield from look)
    (choice,) = yield say(
        "I am a script, not Claude, so I know only a few jobs.",
        call("ask_user", question="What shall I do?", mode="single", options=SUGGESTIONS),
    )
    chosen = [suggestion for suggestion in SUGGESTIONS if suggestion in choice.text]
    if choice.failed or not chosen:
        return "Then I will leave everything as it is."
    return (yield from script(chosen[0]))


def _mentions(words: str, pattern: str) -> bool:
    return bool(re.search(rf"\b(?:{pattern})", words))


def _look_for(request: str) -> Script | None:
    """The job that shows what a request names, if it names something."""
    words = request.lower()
    if _mentions(words, "disk|space"):
        return _run("du -sh *")
    if paths := re.findall(PATH, request):
        return _show_file(paths)
    if _mentions(words, r"logs?\b(?! level)"):
        return _for_service(words, lambda name: _show("read_file", path=f"logs/{name}.log"))
    if _mentions(words, f"config|settings|{'|'.join(SERVICES)}"):
        return _for_service(words, lambda name: _show("read_config", service=name))
    if _mentions(words, r"list|files|ls\b|services|workspace"):
        return _show("list_files")
    return None


def _besides_looking(request: str) -> str:
    text = Reading(request)
    text.take(PATH)
    text.take_words(f"{LOOKING} {' '.join(SERVICES)}")
    return text.unread


def _show_file(paths: list[str]) -> Script:
    if len(paths) > 1:
        return _cannot("I cannot show more than one file at a time")
    return (yield from _show("read_file", path=paths[0]))


def _cannot(why: str) -> str:
    return f"I am a script, not Claude. {why}. I have changed nothing."


def _for_service(words: str, job: Callable[[str], Script]) -> Script:
    """Do a job on the service that was named, or else ask for one."""
    named = [service for service in SERVICES if service in words]
    named = named or re.findall(
        r"\b(?:scale|deploy) (?!(?:to|the|up|down|it)\b)([a-z][\w-]*)", words
    )
    if len(named) > 1:
        return _cannot(f"I cannot work on {' and '.join(named)} at once")
    if not named:
        (choice,) = yield say(
            "I am a script, not Claude, and I found no service that I know in that.",
            call("ask_user", question="Which service?", mode="single", options=SERVICES),
        )
        named = [service for service in SERVICES if choice.text.startswith(service)]
        if choice.failed or not named:
            return "Then I will leave everything as it is."
    return (yield from job(named[0]))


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
    news = re.search(r"\b(?:that|saying|about) (.+)", request, re.DOTALL)
    body = news[1][0].upper() + news[1][1:] if news else request
    heading = request[: news.start()] if news else request
    addresses = re.findall(ADDRESS, heading)
    if not addresses and re.search(r"(?i)on[- ]?call", heading):
        addresses = ["oncall@example.com"]
    if len(addresses) != 1:
        return _cannot("I cannot tell who the message is for: give one address, or say on-call")
    (to,) = addresses
    (result,) = yield say(
        f"I have drafted the message to {to}.",
        call("send_email", to=to, subject="A note from ops", body=body),
    )
    return _report(result)


def _delete(request: str) -> Script:
    text, paths = Reading(request), re.findall(PATH, request)
    text.take(PATH)
    folders = text.take_words("tmp temp temporary logs?")
    text.take_words("please can could you delete remove clean tidy rm up out the and all files? in")
    text.take_words("folder directory from everything")
    if text.unread or len({name[0] for name in folders}) > 1:
        unread = f"understand “{text.unread}”" if text.unread else "empty two folders at once"
        return _cannot(f"I cannot {unread}: name the files, or the tmp or logs folder")
    folder = "logs" if folders and folders[0].startswith("log") else "tmp"
    if folders and not all(path.startswith(f"{folder}/") for path in paths):
        return _cannot("I cannot take both files and a folder: give each file's whole path")
    if not paths:
        if not (folders or re.search("(?i)clean|tidy", request)):
            return _cannot("I cannot tell what to delete")
        (listed,) = yield say(f"First, what is in {folder}/?", call("list_files", path=folder))
        paths = listed.data() or []
        if not paths:
            return _report(listed) if listed.failed else f"There is nothing in {folder}/."
    results = yield say(
        "You asked for these files to go. Each deletion is reviewed on its own.",
        *(call("delete_file", path=path) for path in paths[:MOST_DELETED]),
    )
    left = ", ".join(paths[MOST_DELETED:])
    limit = f"\n\nI cannot take more than {MOST_DELETED} at once, so I left: {left}."
    return _report(*results) + (limit if left else "")


def _push(service: str, words: str) -> Script:
    (read,) = yield say(
        f"I'll read {service}'s config first.", call("read_config", service=service)
    )
    config = read.data()
    if read.failed or not isinstance(config, dict):
        return _report(read)
    try:
        key, value, assumed = change_in(words, service, config)
    except Unclear as unclear:
        return _cannot(str(unclear))
    if config.get(key) == value:
        return f"{service} already has {key} at {value}, so there is nothing to push."
    (pushed,) = yield say(
        f"{service} has {key} at {config.get(key)}. This takes it to {value}. {assumed}".strip(),
        call("push_config", service=service, changes={key: value}),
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
