import io
import json
import logging

import pytest

from reviewhub.core import logs


@pytest.fixture
def log(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "an-odd-looking-key")
    monkeypatch.setenv("DATABASE_URL", "postgres://hub:long%20pass%20phrase@db/hub")
    logs._configured_secrets.cache_clear()
    logger = logging.Logger("test")
    logger.addHandler(logging.StreamHandler(io.StringIO()))
    logger.handlers[0].setFormatter(logs.Formatter())
    logger.written = logger.handlers[0].stream.getvalue
    yield logger
    logs._configured_secrets.cache_clear()


def test_lines_name_their_thread_and_hide_its_secrets_even_in_a_traceback(log):
    with logs.about(thread="t1", mask=lambda text: text.replace("hunter2", "***")):
        log.error("two\nlines", exc_info=ValueError("bad login hunter2"))
    log.error("later")
    inside, outside = map(json.loads, log.written().splitlines())
    assert (inside["thread"], inside["message"], inside["level"]) == ("t1", "two\nlines", "error")
    assert inside["exception"] == "ValueError: bad login ***"
    assert "thread" not in outside


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("key ", "an-odd-looking-key", " refused"),
        ("password ", "long pass phrase", ""),
        ("smtp://me:", "p@ss", "@mail.example"),
        ("token ", "rh_" + "aB3-" * 10, " used"),
        ("Authorization: Bearer ", "x" * 30, ""),
        ("GET /callback/?code=", "abc", "&next=/"),
    ],
)
def test_credentials_are_masked(log, before, secret, after):
    log.error("%s%s%s", before, secret, after)
    assert json.loads(log.written())["message"] == before + logs.MASK + after


def test_logged_text_cannot_forge_a_line_on_a_terminal(log):
    log.handlers[0].setFormatter(logs.Formatter(as_json=False))
    log.error("one\nERROR two \x1b[2J")
    assert log.written().endswith("ERROR one\\nERROR two \\x1b[2J\n")
