"""Chooses the database before Django reads its settings, and the tests that belong on it."""

import gc
import os
import tempfile
from contextlib import ExitStack

import pytest

MARKERS = {
    "database": "repeated on PostgreSQL; set for you on tests that use a database but no browser",
    "browser": "drives Chromium; set for you",
    "postgres": "runs on PostgreSQL only",
    "sqlite": "runs on SQLite only",
}
DATABASE_FIXTURES = {"db", "desk", "transactional_db", "make_hub", "make_module_hub"}
GC_THRESHOLD = 50_000
SLOW_FIXTURES = {"browser", "make_hub", "make_module_hub"}


def missing(program):
    """Skip the test for want of a program. CI installs them all, so there it fails."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"{program} is not installed, and CI may not skip its tests.")
    pytest.skip(f"{program} is not installed")


def pytest_addoption(parser):
    parser.addoption("--database", choices=["sqlite", "postgres"], default="sqlite")


def pytest_configure(config):
    for name, meaning in MARKERS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config):
    from tests.support import postgres

    stack = ExitStack()
    early_config.add_cleanup(stack.close)
    # Tests must never reach a developer's own hub, database, mail server or model account.
    for name in list(os.environ):
        if name.startswith(("REVIEWHUB_", "ANTHROPIC_")) or name == "DATABASE_URL":
            del os.environ[name]
    os.environ["PYTHON_DOTENV_DISABLED"] = "1"
    # Looking for garbage as often as Python does takes a fifth of the time that imports take.
    os.environ["TEST_GC_THRESHOLD"] = str(GC_THRESHOLD)
    gc.set_threshold(GC_THRESHOLD)
    home = tempfile.TemporaryDirectory(prefix="reviewhub-tests-", ignore_cleanup_errors=True)
    os.environ["REVIEWHUB_HOME"] = stack.enter_context(home)
    if early_config.known_args_namespace.database == "postgres":
        if not postgres.binaries():
            raise pytest.UsageError("--database=postgres needs PostgreSQL's initdb and pg_ctl.")
        if "PYTEST_XDIST_WORKER" not in os.environ:  # workers share their controller's server
            os.environ["TEST_POSTGRES_URL"] = stack.enter_context(postgres.Postgres()).url()
        os.environ["DATABASE_URL"] = os.environ["TEST_POSTGRES_URL"]
    else:
        os.environ.pop("TEST_POSTGRES_URL", None)
    return (yield)


@pytest.hookimpl(tryfirst=True)  # ahead of -m, which selects by these marks
def pytest_collection_modifyitems(config, items):
    for item in items:
        fixtures = set(getattr(item, "fixturenames", ()))
        if "browser" in fixtures:
            item.add_marker("browser")
        uses_database = fixtures & DATABASE_FIXTURES or item.get_closest_marker("django_db")
        if item.get_closest_marker("postgres") or (uses_database and "browser" not in fixtures):
            item.add_marker("database")
    other = "postgres" if config.getoption("database") == "sqlite" else "sqlite"
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(other)])
    items[:] = [item for item in items if not item.get_closest_marker(other)]
    # Files that start processes go first, so that no worker is left with one at the end.
    slow = {item.path for item in items if SLOW_FIXTURES & set(getattr(item, "fixturenames", ()))}
    items.sort(key=lambda item: item.path not in slow)
