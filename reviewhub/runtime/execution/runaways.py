"""Pauses a thread that floods reviewers with cards, or keeps making calls that are refused.

Both are counted from when the thread last waited. Past a limit it makes no new call until a person
lets it go on.
"""

from reviewhub.runtime.basics import limits
from reviewhub.runtime.basics.errors import Failure, Stop
from reviewhub.runtime.execution.caller import Caller
from reviewhub.runtime.execution.work import ThreadWork
from reviewhub.runtime.gate.cards import Card

CARD_NAME = "Go on past a limit"  # in place of a tool's name, which cannot have spaces
_PATH = "runaway"  # in the ledger of the outermost node, so that all its branches share one card


def check(caller: Caller) -> None:
    """Call it before a new call is made. Raises Pause while a person is asked, and Stop on a no."""
    work, around = caller.work, list(caller.self_and_ancestors())
    if any(each.hook and each.hook.event == "on_stop" for each in around):
        return  # the thread is ending already
    if not caller.repeatable:
        # A pause would run the body of the tool around this call again, with its effects.
        if why := _excess(work, times=2):
            raise Failure(why)
        return
    outermost = around[-1]
    held = work.runaway or outermost.step.calls.get(_PATH)
    if held and held.request and held.status != "done":
        if held.request.status == "pending":
            work.runaway = held
            raise work.pause(held)
        held.author = held.request.author
        if held.request.status in ("denied", "expired"):
            work.finish(held, "denied", held.request.reason)
            by = f" by {held.author.name}" if held.author else ""
            said = f"Stopped{by}, after too many cards or refused calls. {held.request.reason}"
            stop = Stop(said.strip())
            work.origin(stop).author = held.author
            raise stop
        work.finish(held, "done", None)
    if not (why := _excess(work)):
        return
    held = work.runaway = outermost.entry(_PATH, "confirm", CARD_NAME, {})
    held.status, held.finished_after, held.request = "waiting", None, None
    note = f"{why} Allow lets it continue until it reaches the limit again. Deny stops the thread."
    offers = ("allow_once", "deny")
    work.ask(held, Card("approval", "confirm", offers, held.name, node=outermost.node, note=note))
    work.flush()
    raise work.pause(held)


def _excess(work: ThreadWork, times: int = 1) -> str:
    if work.cards_raised >= times * limits.CARDS_AT_ONCE:
        return f"This thread has raised {work.cards_raised} cards at once."
    if work.calls_refused >= times * limits.REFUSALS_BETWEEN_WAITS:
        return f"This thread has had {work.calls_refused} calls refused since it last waited."
    return ""
