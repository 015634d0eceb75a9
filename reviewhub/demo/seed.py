"""Gives a new demo something to look at."""

from pathlib import Path
from typing import Any

from django.conf import settings

from reviewhub.accounts.models import User
from reviewhub.demo.samples import FILES
from reviewhub.runner.actions import start_thread
from reviewhub.runner.catalog import catalog
from reviewhub.runner.clients import will_be_scripted
from reviewhub.threads.models import Thread

THREADS: dict[str, tuple[str, Any]] = {
    "demo-config": ("ops", "Checkout is throwing errors. Investigate and fix it."),
    "demo-command": ("ops", "Run `du -sh *`"),
    "demo-delete": ("ops", "Delete tmp/old-export.csv"),
    "demo-booking": ("travel", "Book two nights in Hangzhou."),
    "demo-mail": ("mail", {"subject": "This week"}),
    "demo-research": ("research", {"question": "Why is checkout slow in the morning?"}),
}


def seed(user: User) -> None:
    """Does its work once: what a person has since changed, deleted or pruned stays that way."""
    home = Path(settings.REVIEWHUB_HOME)
    done = home / "demo-seeded"
    if done.exists():
        return
    write_samples(home / "workspace")
    for public_id, (agent, input) in THREADS.items():
        # With a key the thread would run on Claude, and nobody has asked to spend tokens.
        offered = catalog().agents.get(agent)
        wanted = offered and will_be_scripted(offered)
        if wanted and not Thread.objects.filter(public_id=public_id).exists():
            start_thread(user, agent, input, public_id=public_id)
    done.touch()


def write_samples(workspace: Path) -> None:
    for name, text in FILES.items():
        path = workspace / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
