import io

import pytest
from django.core.management import call_command

from reviewhub.core import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Count(progress.LongCommand):
    requires_system_checks = ()

    def handle(self, **options):
        with self.progress("Counting", "sheep", 2000) as meter:
            total = sum(meter.watch([1000, 1000], size=int))
        self.stdout.write(str(total))


@pytest.fixture
def shown(monkeypatch):
    monkeypatch.setattr(progress, "LINE_SECONDS", 0)
    monkeypatch.setattr(progress, "_BAR_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")

    def run(errors, **options):
        output = io.StringIO()
        call_command(Count(), stdout=output, stderr=errors, **options)
        assert output.getvalue() == "2000\n"
        return errors.getvalue()

    return run


def test_a_log_gets_plain_lines(shown):
    assert shown(io.StringIO()).splitlines() == [
        "Counting: 1,000 of 2,000 sheep",
        "Counting: 2,000 of 2,000 sheep",
    ]


def test_a_terminal_gets_a_bar_that_is_erased_at_the_end(shown):
    drawn = shown(Terminal())
    assert "2,000 of 2,000 sheep" in drawn
    assert drawn.endswith("\x1b[2K")


def test_verbosity_zero_shows_nothing(shown):
    assert shown(Terminal(), verbosity=0) == ""
