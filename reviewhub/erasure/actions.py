"""Erasing a thread, or a text, from everywhere that the hub keeps it."""

from django.views.decorators.debug import sensitive_variables

from reviewhub.accounts import access
from reviewhub.accounts.models import Role, Team, User
from reviewhub.core.encryption import keyring
from reviewhub.erasure import compaction, events, folder, mail, outside_calls, threads
from reviewhub.erasure.plan import ErasureRequest, Plan
from reviewhub.erasure.reading import Progress
from reviewhub.erasure.receipts import Receipt
from reviewhub.erasure.search import Search
from reviewhub.erasure.targets import Targets
from reviewhub.erasure.text import Text
from reviewhub.refusals import Forbidden, Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import Actor

LONGEST_REASON = 500
_MOST_ROUNDS = 4


@sensitive_variables()
def erase(
    by: User | Actor,
    reason: str,
    *,
    thread: str | None = None,
    matching: str | None = None,
    dry_run: bool = False,
    progress: Progress = lambda _: None,
) -> Receipt:
    """A `User` erases in the teams that they administer. An `Actor`, the command line, in all.

    It commits in small steps. If it is cut short, the same erasure again finishes the work.
    """
    teams = _teams_of(by)
    keyring.check()
    if (thread is None) == (matching is None):
        raise Invalid("Give either a thread's id or a text.")
    if not (reason.strip() or dry_run):
        raise Invalid("Give a reason for the erasure. It stays in the trail.")
    if len(reason) > LONGEST_REASON:
        raise Invalid(f"The reason may have {LONGEST_REASON} characters.")
    text = None if matching is None else Text(matching)
    reason = codec.column_text(text.hide(reason) if text else reason).strip()
    erasure = ErasureRequest(by.actor if isinstance(by, User) else by, teams, reason, text)
    targets = Targets() if thread is None else Targets.of_thread(erasure, thread)
    receipt = Receipt(erasure, dry_run)

    plan = _make_plan(erasure, targets, progress)
    receipt.kept += plan.warnings
    if dry_run:
        receipt.add(plan)
        receipt.kept += plan.kept
        return receipt
    # The hub runs on, so look again until nothing is left of what was written meanwhile.
    for _ in range(_MOST_ROUNDS):
        if not plan.steps:
            break
        plan.carry_out()
        receipt.add(plan)
        plan = _make_plan(erasure, targets, progress)
    receipt.kept += plan.kept
    if plan.steps:
        nouns = ", ".join(sorted({step.noun.lower() for step in plan.steps}))
        receipt.leave_unfinished(f"It keeps turning up, in: {nouns}. Stop what is writing it.")
    if problem := compaction.compact():
        receipt.leave_unfinished(f"The database's free space, which was not cleared: {problem}.")
    receipt.record()
    return receipt


def _teams_of(by: User | Actor) -> list[Team] | None:
    if not isinstance(by, User) or access.is_superuser(by):
        return None
    if teams := list(access.teams_of(by, Role.ADMIN)):
        return teams
    raise Forbidden("Erasing needs the admin role in a team.")


def _make_plan(erasure: ErasureRequest, targets: Targets, progress: Progress) -> Plan:
    plan, calls = Plan(), set[str]()
    if erasure.text:
        search = Search(erasure, erasure.text, plan, progress)
        search.run()
        calls = search.calls
        targets.calls |= calls
        targets.add(search.threads)
    # Threads go last. Until then, an erasure that was cut short can find all the rest again.
    mail.find(erasure, targets, plan)
    folder.find(erasure, targets, plan)
    events.find(erasure, targets, plan, progress)
    # Only those that still hold the text: an emptied call keeps its row, and would come up again.
    outside_calls.find(erasure, calls, plan)
    threads.find(erasure, targets, plan, progress)
    return plan
